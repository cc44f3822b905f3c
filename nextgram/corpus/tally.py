"""Counting all that is left out of a corpus or repaired in it, so that none of it is silent."""

from collections import Counter
from dataclasses import dataclass, field

from nextgram.runtime.errors import UserError

EXAMPLES = 3  # locations that are named for each thing counted


@dataclass
class Tally:
    """How often each thing was dropped or repaired, and the first locations."""

    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    locations: dict[str, list[str]] = field(default_factory=dict)
    unscored: Counter[str] = field(default_factory=Counter)

    def drop(self, what: str, location: str | None = None, count: int = 1) -> None:
        """Count things that were left out. `what` is a plural, such as "empty rows"."""
        self.dropped[what] += count
        self._remember(what, location)

    def repair(self, what: str, location: str) -> None:
        """Count a thing that was kept with a change."""
        self.repaired[what] += 1
        self._remember(what, location)

    def leave_unscored(self, what: str, location: str) -> None:
        """Count a row that was passed on, but has no text to score."""
        self.unscored[what] += 1
        self._remember(what, location)

    def _remember(self, what: str, location: str | None) -> None:
        if location and len(self.locations.setdefault(what, [])) < EXAMPLES:
            self.locations[what].append(location)

    def sentences(self) -> list[str]:
        """One for each thing counted, such as "Dropped empty rows: 1 (a.csv, line 7)."."""
        said = []
        kinds = {"Dropped": self.dropped, "Repaired": self.repaired, "No scores for": self.unscored}
        for verb, counts in kinds.items():
            for what, count in sorted((+counts).items()):
                first = self.locations.get(what, [])
                if first and count > len(first):
                    first = [*first, "..."]
                where = f" ({'; '.join(first)})" if first else ""
                said.append(f"{verb} {what}: {count:,}{where}.")
        return said

    def no_text(self, shown: str) -> UserError:
        """The message for a source of which nothing is left for train."""
        return UserError(
            " ".join([f"{shown} has no text to train on.", *self.sentences()]),
            "Add some, or choose another source.",
        )
