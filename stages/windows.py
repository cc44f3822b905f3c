"""Cut each split into input and target windows."""

from stages._run import stage

from nextgram.params import Params
from nextgram.project.layout import Corpus
from nextgram.project.results import write_result
from nextgram.runtime import machine
from nextgram.runtime.errors import note
from nextgram.storage.splits import SPLITS
from nextgram.tensors.windows import too_short, write_windows
from nextgram.tokens.loading import load_tokenizer
from nextgram.tokens.stream import Stream


@stage
def main(params: Params, corpus: Corpus) -> None:
    tokenizer, splits = load_tokenizer(corpus.tokenizer), {}
    with machine.scratch(f"windows-{corpus.name}") as scratch:
        for split in SPLITS:
            stream = Stream(corpus.tokens, split, tokenizer)
            splits[split] = write_windows(stream, params.windows, corpus.windows(split), scratch)
    train = splits["train"]
    write_result(corpus, "windows", tokenizer.lineage, train)

    sizes = ", ".join(f"{metadata.windows:,} in {split}" for split, metadata in splits.items())
    note(f"Windows: {sizes}.")
    for split, metadata in splits.items():
        if metadata.tokens and not metadata.windows:
            then = "No network can train." if split == "train" else "It is scored all the same."
            note(f"{too_short(split, metadata.tokens, metadata.length)}. {then}")
    if train.stride > train.length and train.windows:
        note(
            "The stride is larger than the length, so the windows skip "
            f"{train.skipped:.0%} of the tokens."
        )


if __name__ == "__main__":
    main()
