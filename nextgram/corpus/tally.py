"""Counting all that is left out of a corpus or mended in it, so that none of it is silent."""

from collections import Counter
from dataclasses import dataclass, field

PLACES = 3  # that are named for each thing counted


@dataclass
class Tally:
    """How often each thing was dropped or mended, and the first places where."""

    dropped: Counter[str] = field(default_factory=Counter)
    mended: Counter[str] = field(default_factory=Counter)
    places: dict[str, list[str]] = field(default_factory=dict)
    unscored: Counter[str] = field(default_factory=Counter)

    def drop(self, what: str, place: str | None = None, count: int = 1) -> None:
        """Count things that were left out. `what` is a plural, such as "empty rows"."""
        self.dropped[what] += count
        self._remember(what, place)

    def mend(self, what: str, place: str, count: int = 1) -> None:
        """Count things that were kept with a change."""
        self.mended[what] += count
        self._remember(what, place)

    def leave_unscored(self, what: str, place: str) -> None:
        """Count a row that was passed on, but has no text to score."""
        self.unscored[what] += 1
        self._remember(what, place)

    def _remember(self, what: str, place: str | None) -> None:
        if place and len(self.places.setdefault(what, [])) < PLACES:
            self.places[what].append(place)

    def sentences(self) -> list[str]:
        """One for each thing counted, such as "Dropped empty rows: 1 (a.csv, line 7)."."""
        said = []
        kinds = {"Dropped": self.dropped, "Mended": self.mended, "No scores for": self.unscored}
        for verb, counts in kinds.items():
            for what, count in sorted((+counts).items()):
                places = self.places.get(what, [])
                if places and count > len(places):
                    places = [*places, "..."]
                where = f" ({'; '.join(places)})" if places else ""
                said.append(f"{verb} {what}: {count:,}{where}.")
        return said
