"""How a network's loss fell while it trained."""

import csv
from pathlib import Path

from nextgram.models.neural.config import LossPoint, best_point
from nextgram.storage.disk import reading
from nextgram.storage.stamps import Record


class LossCurve(Record):
    """The loss on train and on valid, by step. A network that took no step has no points."""

    network: str
    points: list[LossPoint]

    @property
    def kept(self) -> LossPoint:
        """The point whose weights the network has."""
        return best_point(self.points)


def loss_curve(path: Path, network: str) -> LossCurve:
    """The rows of a network's loss.csv."""
    with reading(path), path.open(encoding="utf-8") as file:
        rows = [{key: cell or None for key, cell in row.items()} for row in csv.DictReader(file)]
        return LossCurve(network=network, points=[LossPoint.model_validate(row) for row in rows])
