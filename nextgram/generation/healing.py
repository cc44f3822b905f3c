"""Token healing (Lundberg and Ribeiro 2023): going on from a prompt that ends inside a word.

"I had alw" is cut into " al" and "w". A model has never seen those two together, since its text
always has the one token " always". So the prompt's last word is taken back, and cut anew in the
way that the model finds likeliest. The first new token must then begin with what is left of it.
"""

import heapq
from typing import NamedTuple

import numpy as np

from nextgram.models.interface import Model
from nextgram.storage.arrays import Array
from nextgram.tokens.letters import is_letters
from nextgram.tokens.tokenizer import Tokenizer

LONGEST_WORD = 6  # tokens that may be taken back
MOST_TRIED = 16  # ways to cut the word's beginning


class Start(NamedTuple):
    """Where a sample begins."""

    context: Array  # [time] end-of-text, then the prompt's ids as far as they are settled
    typed: str = ""  # the rest of the prompt
    completions: Array | None = None  # the ids of train that begin with them, in order


def _last_word(tokenizer: Tokenizer, context: Array, prompt: str) -> tuple[int, bytes]:
    """Where the word or the space that ends a prompt begins among its ids, and its bytes."""
    if tokenizer.unknown is not None:  # half a word is an unknown one
        unknown = tokenizer.unknown_words(prompt[-100:]) if context[-1] == tokenizer.unknown else []
        words = [word.encode() for word in unknown if prompt.endswith(word)]
        return len(context) - 1, max(words, key=len, default=b"")

    found, ending = (len(context), b""), b""
    for position in reversed(range(1, len(context))[-LONGEST_WORD:]):
        ending = tokenizer.bytes_of(context[position]) + ending
        if not _is_text(ending):  # the cut would fall inside a character
            continue
        if ending != b" " and not is_letters(ending.decode().removeprefix(" ")):
            break
        found = position, ending
        if ending.startswith(b" "):
            break
    return found


def _is_text(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def heal(model: Model, prompt: str) -> Start:
    """The start of a cleaned prompt. Its last word is reopened if a longer one is likelier."""
    tokenizer = model.tokenizer
    context = tokenizer.context(prompt)
    best = Start(context)
    position, word = _last_word(tokenizer, context, prompt)
    by_word = tokenizer.unknown is not None
    is_token_of_train = position == len(context) - 1 and model.seen[context[-1]] and not by_word
    if not word or (is_token_of_train and word != b" "):
        return best

    seen = np.setdiff1d(
        np.flatnonzero(model.seen), [tokenizer.eot, tokenizer.unknown or -1]
    ).tolist()
    tokens = {token_id: tokenizer.tokens[token_id] or b"" for token_id in seen}
    best_log_prob = -np.inf if by_word else model.log_probs(context)[position - 1 :].sum()

    # Best-first search. Each entry is the surprise so far, the ids so far, and what is left.
    waiting: list[tuple[float, list[int], bytes]] = [(0.0, context[:position].tolist(), word)]
    for _ in range(MOST_TRIED):
        if not waiting or -waiting[0][0] <= best_log_prob:
            break
        surprise, ids, rest = heapq.heappop(waiting)
        (log_probs,), _ = model.predict(np.array([ids]))  # [ids]
        log_probs = log_probs - surprise

        completions = np.array([i for i, token in tokens.items() if token.startswith(rest)], int)
        longer = completions[tokenizer.lengths[completions] > len(rest)]
        of_longer = np.logaddexp.reduce(log_probs[longer], initial=-np.inf)
        if of_longer > best_log_prob and _is_text(rest):
            best_log_prob, best = of_longer, Start(np.array(ids), rest.decode(), completions)
        for token_id, token in () if by_word else tokens.items():
            if len(token) < len(rest) and rest.startswith(token):
                entry = (-float(log_probs[token_id]), [*ids, token_id], rest[len(token) :])
                heapq.heappush(waiting, entry)
    return best
