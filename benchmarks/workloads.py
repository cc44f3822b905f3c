"""The work that is timed, ours and the peers', each as a process of its own in a project's folder.

A workload that prints a number reports its own seconds, or its count of tokens.
"""

import atexit
import base64
import gc
import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from nextgram.project.layout import Corpus

if TYPE_CHECKING:
    from nextgram.tokens.stream import Stream

CORPUS = Corpus("text")


def _train() -> "Stream":
    from nextgram.tokens.loading import load_tokenizer
    from nextgram.tokens.stream import Stream

    return Stream(CORPUS.tokens, "train", load_tokenizer(CORPUS.tokenizer))


def _documents() -> list[list[str]]:
    import pyarrow.parquet as pq

    return [list(map(str, ids)) for ids in pq.read_table(CORPUS.tokens)["tokens"].to_pylist()]


def write_peers_inputs(folder: str) -> None:
    """The same ids as text, a document on each line, and the tokenizer in tiktoken's format."""
    documents = _documents()
    for name, step in (("ids.txt", 1), ("backwards.txt", -1)):
        lines = (f"{' '.join(ids[::step])}\n" for ids in documents[::step])
        Path(folder, name).write_bytes("".join(lines).encode())
    tokenizer = _train().tokenizer
    tokens = enumerate(tokenizer.tokens[: tokenizer.eot])
    ranks = (b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in tokens if token)
    Path(folder, "ranks.tiktoken").write_bytes(b"".join(ranks))


def write_json_lines(source: str, target: str) -> None:
    with Path(source).open(encoding="utf-8") as lines, Path(target).open("w") as out:
        for number, line in enumerate(lines):
            print(json.dumps({"id": number, "text": line.removesuffix("\n")}), file=out)


def score(direction: str = "forwards") -> None:
    from nextgram.evaluation.scores import scores
    from nextgram.models.ngram.query import NgramModel

    atexit.register(gc.freeze)  # as the command and the stages end: with no search for garbage
    train = _train()
    sequence = train.read()[::-1] if direction == "backwards" else train.read()
    log_probs = NgramModel.load(CORPUS.ngrams, train.tokenizer).log_probs(sequence)
    print(scores(log_probs, sequence, train.size, train.tokenizer).perplexity)


def tiktoken_call(source: str) -> None:
    import tiktoken
    from tiktoken_ext.openai_public import r50k_pat_str

    from nextgram.tokens.loading import load_tokenizer

    saved = load_tokenizer(CORPUS.tokenizer)
    ranks = {token: rank for rank, token in enumerate(saved.tokens[: saved.eot]) if token}
    encoding = tiktoken.Encoding(
        "gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={}
    )
    encoding.encode_to_numpy(Path(source).read_text(encoding="utf-8"), disallowed_special=())


def windows() -> None:
    from nextgram.runtime import machine
    from nextgram.tensors.params import WindowParams
    from nextgram.tensors.windows import Windows, write_windows

    train, params = _train(), WindowParams(length=256, stride=128)
    start = time.perf_counter()
    with machine.scratch("bench") as scratch:
        write_windows(train, params, CORPUS.windows("train"), scratch)
    next(iter(Windows(CORPUS.windows("train")).loader(8, True, 0, True, 0)))
    print(time.perf_counter() - start)


def tensor_list() -> None:
    """The textbook dataset, which makes two tensors for each window."""
    import torch
    from torch.utils.data import DataLoader, StackDataset

    train = _train()
    start = time.perf_counter()
    ids = train.read()[1:-1].tolist()
    starts = range(0, len(ids) - 256, 128)
    sides = ([torch.tensor(ids[i + shift : i + shift + 256]) for i in starts] for shift in (0, 1))
    next(iter(DataLoader(StackDataset(*sides), 8, shuffle=True, drop_last=True)))  # type: ignore[arg-type]
    print(time.perf_counter() - start)


def sample() -> None:
    from nextgram import load
    from nextgram.generation import healing, params, sampler

    model = load.model()
    start = healing.Start(model.tokenizer.context(""))
    made = sampler.sample(model.inner, start, params.Sampling(samples=1000))
    print(sum(len(each.ids) for each in made))


def nltk_sample() -> None:
    """Prints tokens a second, fitting aside: whole, the process would count that against it."""
    from nltk.lm import KneserNeyInterpolated
    from nltk.lm.preprocessing import padded_everygram_pipeline

    model = KneserNeyInterpolated(3)
    model.fit(*padded_everygram_pipeline(3, _documents()))
    start = time.perf_counter()
    made = 0
    for seed in range(5):
        text = ["<s>", "<s>"]
        while len(text) < 62 and text[-1] != "</s>":
            text.append(model.generate(1, text[-2:], random_seed=seed * 100 + len(text)))
        made += len(text) - 2
    print(made / (time.perf_counter() - start))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
