"""Cut each split into input and target windows."""

from stages._run import begin

from nextgram.runtime import machine
from nextgram.report import results
from nextgram.runtime.errors import note
from nextgram.storage.layout import SPLITS, Corpus
from nextgram.tensors.params import WindowParams
from nextgram.tensors.windows import too_short, write_windows
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import load_tokenizer


def main() -> None:
    params, (name,) = begin("corpus")
    corpus, settings = Corpus(name), WindowParams.read(params, "windows")
    tokenizer = load_tokenizer(corpus.tokenizer)
    with machine.scratch(f"windows-{name}") as scratch:
        splits = {
            split: write_windows(
                Stream(corpus.tokens, split, tokenizer), settings, corpus.windows(split), scratch
            )
            for split in SPLITS
        }
    results.write(corpus, "windows", tokenizer.fingerprint, {"splits": splits})

    note(
        "Windows: " + ", ".join(f"{f['windows']:,} in {split}" for split, f in splits.items()) + "."
    )
    for split, facts in splits.items():
        if facts["tokens"] and not facts["windows"]:
            then = "No network can train." if split == "train" else "It is scored all the same."
            note(f"{too_short(split, facts['tokens'], settings.length)}. {then}")
    if settings.stride > settings.length and splits["train"]["windows"]:
        share = splits["train"]["skipped"]
        note(
            f"The stride is larger than the length, so the windows skip {share:.0%} of the tokens."
        )


if __name__ == "__main__":
    main()
