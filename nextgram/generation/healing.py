"""Token healing (Lundberg and Ribeiro 2023): going on from a prompt that ends inside a word.

"I had alw" is cut into " al" and "w". A model has never seen those two together, since its text
always has the one token " always". So the prompt's last tokens are taken back, and the first new
token must begin with the characters that they stood for.
"""

from typing import NamedTuple

import numpy as np

from nextgram.models.interface import Model
from nextgram.storage.arrays import Array
from nextgram.tokens.tokenizer import Tokenizer

LONGEST_WORD = 6  # tokens that may be taken back


class Start(NamedTuple):
    """Where a sample begins."""

    context: Array  # [time] end-of-text, then the prompt's ids, less any that were taken back
    typed: str = ""  # the characters of those that were taken back
    completions: Array | None = None  # the ids of train that begin with them, in order


def _word_endings(tokenizer: Tokenizer, context: Array, prompt: str) -> dict[int, str]:
    """Each position at which the prompt's last word can be cut, and the characters after it."""
    if tokenizer.unknown is not None:  # half a word is an unknown one
        words = (
            tokenizer.unknown_words(prompt.split()[-1]) if context[-1] == tokenizer.unknown else []
        )
        return {len(context) - 1: word for word in words if prompt.endswith(word)}

    endings, ending = {}, b""
    for position in reversed(range(1, len(context))[-LONGEST_WORD:]):
        ending = tokenizer.bytes_of(context[position]) + ending
        text = ending.decode(errors="ignore")
        if text.encode() != ending:  # the cut would fall inside a character
            continue
        if text != " " and not text.removeprefix(" ").isalpha():
            break
        endings[position] = text
        if text.startswith(" "):
            break
    return endings


def heal(model: Model, prompt: str) -> Start:
    """The start of a cleaned prompt. Its last word is reopened if a longer token is likelier."""
    tokenizer = model.tokenizer
    context = tokenizer.context(prompt)
    best = Start(context)
    if not prompt:
        return best
    endings = _word_endings(tokenizer, context, prompt)
    is_whole_word = list(endings) == [len(context) - 1] and model.seen[context[-1]]
    if is_whole_word and context[-1] != tokenizer.unknown and not prompt.endswith(" "):
        return best

    # Each way to cut is judged by how much likelier it is than the tokens as they were typed.
    best_gain, seen = 0.0, np.flatnonzero(model.seen[: tokenizer.eot]).tolist()
    tokens = tokenizer.tokens
    for position, typed in endings.items():
        prefix = typed.encode()
        completions = np.array([i for i in seen if (tokens[i] or b"").startswith(prefix)], int)
        longer = completions[tokenizer.lengths[completions] > len(prefix)]
        if not len(longer):
            continue
        (log_probs,), _ = model.predict(context[None, :position])  # [ids]
        if (of_longer := np.logaddexp.reduce(log_probs[longer])) == -np.inf:
            continue
        as_typed = model.log_probs(context)[position - 1 :].sum()
        if tokenizer.unknown is not None:  # "any unknown word" says nothing for this one
            as_typed = -np.inf
        if of_longer - as_typed > best_gain:
            best_gain, best = of_longer - as_typed, Start(context[:position], typed, completions)
    return best
