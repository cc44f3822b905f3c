"""How a network's loss fell while it trained."""

from nextgram.models.neural.config import LossPoint, best_point
from nextgram.storage.stamps import Record


class LossCurve(Record):
    """The loss on train and on valid, by step. A network that took no step has no points."""

    network: str
    points: list[LossPoint]

    @property
    def kept(self) -> LossPoint:
        """The point whose weights the network has."""
        return best_point(self.points)
