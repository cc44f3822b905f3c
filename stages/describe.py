"""Gather what the report says about a corpus and its n-grams."""

from stages._run import begin

from nextgram.runtime import machine
from nextgram.report import results
from nextgram.storage.layout import Corpus
from nextgram.corpus import text
from nextgram.report.describe import describe


def main() -> None:
    _, (name,) = begin("corpus")
    corpus = Corpus(name)
    with machine.scratch(f"describe-{name}") as scratch:
        findings = describe(corpus, scratch) | {"dropped": text.summary(corpus.text)["dropped"]}
    results.write(corpus, "describe", findings["tokenizer"], findings)


if __name__ == "__main__":
    main()
