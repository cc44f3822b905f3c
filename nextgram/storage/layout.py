"""Where each artifact of a corpus lives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nextgram.runtime.errors import UserError

SPLITS = ("train", "valid", "test")
HELD_OUT = SPLITS[1:]
RANKS = Path("data/ranks")
METRICS = Path("artifacts/metrics.json")
REPORT = Path("artifacts/report/index.html")


def check_split(split: str) -> str:
    if split not in SPLITS:
        raise UserError(f"{split!r} is not a split. Choose train, valid or test.")
    return split


def _here(path: str, _builder: str) -> Path:
    return Path(path)


@dataclass(frozen=True)
class Corpus:
    """A corpus's paths. `locate` is given each with the DVC target that builds it."""

    name: str
    locate: Callable[[str, str], Path] = _here

    def _at(self, path: str, stage: str, model: str = "") -> Path:
        instance = f"{self.name}-{model}" if model else self.name
        return self.locate(path.format(self.name), f"{stage}@{instance}")

    @property
    def raw(self) -> Path:
        return self._at("data/raw/{}", "fetch")

    @property
    def text(self) -> Path:
        return self._at("data/text/{}", "clean")

    @property
    def tokens(self) -> Path:
        return self._at("data/tokens/{}", "tokenize")

    @property
    def tokenizer(self) -> Path:
        return self._at("artifacts/{}/tokenizer.parquet", "tokenizer")

    @property
    def vocab(self) -> Path:
        return self._at("artifacts/{}/vocab.parquet", "vocab")

    @property
    def ngrams(self) -> Path:
        return self._at("artifacts/{}/ngrams", "ngrams")

    @property
    def index(self) -> Path:
        return self._at("artifacts/{}/index", "index")

    @property
    def embeddings(self) -> Path:
        return self._at("artifacts/{}/embeddings.safetensors", "embed")

    @property
    def mixture(self) -> Path:
        return self._at("artifacts/{}/mixture.json", "mixture")

    @property
    def samples(self) -> Path:
        return self._at("artifacts/{}/samples", "generate")

    def windows(self, split: str) -> Path:
        return self._at(f"artifacts/{{}}/windows/{split}.pt", "windows")

    def model(self, name: str, file: str) -> Path:
        path = f"artifacts/{{}}/models/{name}/{file}"
        return self._at(path, "ngrams") if name == "ngram" else self._at(path, "train", name)

    def results(self, stage: str) -> Path:
        """What a stage hands to the report."""
        return self._at(f"artifacts/results/{{}}/{stage}.json", stage)
