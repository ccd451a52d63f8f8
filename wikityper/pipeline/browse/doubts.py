"""Finds labels that look wrong. The model cannot tell, as it was trained on most of them."""

import torch
from torch import Tensor

RIDGE = 1.0
NEIGHBOURS = 10
MAX_CHECKED = 5000
ROWS_PER_BLOCK = 256


def doubts(points: Tensor, labelled: Tensor) -> list[tuple[int, int, float]]:
    """Each doubted point, the column of a likelier type, and the share of neighbours that have it.

    `labelled` has a column for each type. A label is doubted when a linear model that did not see
    it prefers another type, and that type is also commoner than the label among its neighbours.
    """
    if len(points) <= NEIGHBOURS:
        return []
    scores = _leave_one_out(points, labelled.float())
    rivals, columns = scores.masked_fill(labelled, -torch.inf).max(1)
    lead = rivals - scores.masked_fill(~labelled, -torch.inf).amax(1)
    checked = lead.argsort(descending=True)[: min(MAX_CHECKED, int((lead > 0).sum()))]
    found = []
    for rows in checked.split(ROWS_PER_BLOCK):
        similarity = (points[rows] @ points.T).scatter_(1, rows[:, None], -torch.inf)
        shares = labelled[similarity.topk(NEIGHBOURS).indices].float().mean(1)
        other, own = shares.gather(1, columns[rows, None])[:, 0], (shares * labelled[rows]).amax(1)
        doubted = torch.stack([rows, columns[rows]], 1)[other > own].tolist()
        found += [(*pair, s) for pair, s in zip(doubted, other[other > own].tolist(), strict=True)]
    return found


def _leave_one_out(points: Tensor, targets: Tensor) -> Tensor:
    """What ridge regression says of each point when fitted on all the others, in closed form."""
    gram = (points.T @ points).double() + RIDGE * torch.eye(points.shape[1])
    solved = points @ torch.linalg.inv(gram).float()
    leverage = torch.einsum("ij,ij->i", solved, points)[:, None]
    return (solved @ (points.T @ targets) - leverage * targets) / (1 - leverage)
