"""Where each artifact lives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nextgram.runtime.errors import UserError

SPLITS = ("train", "valid", "test")
HELD_OUT = ("valid", "test")
PARAMS = Path("params.yaml")
CHECKED = Path("data/checked")
RANKS = Path("data/ranks")
METRICS = Path("artifacts/metrics.json")
REPORT = Path("artifacts/report/index.html")
REPORTED_PARAMS = Path("artifacts/report/params.json")
REPORTED_SOURCES = Path("artifacts/report/sources.json")


def check_split(split: str) -> str:
    """Refuse a name that is no split's."""
    if split not in SPLITS:
        raise UserError(f"{split!r} is not a split.", "Choose train, valid or test.")
    return split


@dataclass(frozen=True)
class Corpus:
    """A corpus's paths. `locate` turns a path within the project into one that can be opened."""

    name: str
    locate: Callable[[str], Path] = Path

    @property
    def raw(self) -> Path:
        """The download."""
        return self.locate(f"data/raw/{self.name}")

    @property
    def text(self) -> Path:
        """The cleaned documents."""
        return self.locate(f"data/text/{self.name}")

    @property
    def tokens(self) -> Path:
        """The documents as ids."""
        return self.locate(f"data/tokens/{self.name}")

    @property
    def tokenizer(self) -> Path:
        """The tokens' bytes by id."""
        return self._artifact("tokenizer.parquet")

    @property
    def vocab(self) -> Path:
        """The tokens' counts."""
        return self._artifact("vocab.parquet")

    @property
    def ngrams(self) -> Path:
        """The n-gram tables."""
        return self._artifact("ngrams")

    @property
    def index(self) -> Path:
        """The phrase index."""
        return self._artifact("index")

    @property
    def embeddings(self) -> Path:
        """The seeded vectors."""
        return self._artifact("embeddings.safetensors")

    @property
    def mixture(self) -> Path:
        """The mixture's weights."""
        return self._artifact("mixture.json")

    def samples(self, model: str) -> Path:
        """One model's generated texts."""
        return self._artifact(f"samples/{model}.parquet")

    def windows(self, split: str) -> Path:
        """One split's inputs and targets."""
        return self._artifact(f"windows/{split}.pt")

    def model(self, name: str, file: str) -> Path:
        """One file of one model."""
        return self._artifact(f"models/{name}/{file}")

    def results(self, name: str) -> Path:
        """What a stage hands to the report."""
        return self.locate(f"artifacts/results/{self.name}/{name}.json")

    def _artifact(self, path: str) -> Path:
        return self.locate(f"artifacts/{self.name}/{path}")
