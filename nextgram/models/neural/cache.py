"""A neural cache (Grave et al. 2017): where the text stood much as it does now, what came next?

The cache remembers the network's hidden vector at each recent place, and the token that followed.
Each place votes for its token, the more strongly the nearer it is and the more its vector is like
the present one. So a name that train never had is expected again, just where a name fits.

A place votes only once its token has been scored. The cache has no weights to train.
"""

import torch
from torch import Tensor
from torch.nn import functional

SPAN = 2000  # places that it remembers
SHARPNESS = 8.0  # how much likeness counts; at 0 this would be a cache of plain counts
FADING = 0.3  # a vote falls with this power of its distance


def votes(hidden: Tensor, new: int) -> Tensor:
    """The say that each place has in each of the last `new` places' predictions.

    `hidden` `[..., places, dim]` gives `[..., new, places]`. A row adds up to 1, or to 0 at the
    first place of a text, which has nothing before it.
    """
    unit = functional.normalize(hidden, dim=-1)
    likeness = unit[..., -new:, :] @ unit.transpose(-1, -2)  # cosines, [..., new, places]
    places = torch.arange(hidden.shape[-2], device=hidden.device, dtype=hidden.dtype)
    distance = places[-new:, None] - places  # [new, places]
    scores = SHARPNESS * likeness - FADING * distance.clamp(min=1).log()
    remembered = (distance >= 1) & (distance <= SPAN)
    return scores.where(remembered, -torch.inf).softmax(dim=-1).nan_to_num(0)


def cached_chances(hidden: Tensor, following: Tensor, new: int) -> Tensor:
    """The cache's probability `[new]` of the id that follows each of the last `new` places."""
    same_token = following[-new:, None] == following  # [new, places]
    return votes(hidden, new).where(same_token, 0).sum(dim=-1)


def cached_distribution(hidden: Tensor, following: Tensor, ids: int) -> Tensor:
    """The cache's probabilities `[batch, ids]` after the last of `hidden` `[batch, places, dim]`.

    `following` `[batch, places - 1]` holds the id that followed each earlier place.
    """
    earlier = votes(hidden, 1)[:, 0, :-1]  # [batch, places - 1]
    return hidden.new_zeros(len(hidden), ids).scatter_add_(1, following, earlier)
