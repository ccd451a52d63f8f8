"""HiAGM in its text-propagation form (Zhou et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wikityper.extractors.hierarchy.graph import HierarchyGCN, LabelGraph, ends

GRU_WIDTH = 64
KERNEL_SIZES = (2, 3, 4)
KERNELS = 100
TEXT_WIDTH = KERNELS * len(KERNEL_SIZES)
HIDDEN_WIDTH = 256
DROPOUT = 0.3


class TextRCNN(nn.Module):
    """A BiGRU, then convolutions pooled over the text. Padding has no effect on the result."""

    def __init__(self, width: int):
        super().__init__()
        # Two GRUs over padded rows train much faster on a CPU than one over packed rows.
        self.forwards = nn.GRU(width, GRU_WIDTH, batch_first=True)
        self.backwards = nn.GRU(width, GRU_WIDTH, batch_first=True)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(2 * GRU_WIDTH, KERNELS, size) for size in KERNEL_SIZES
        )

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        length = mask.shape[1]
        rows = torch.arange(len(mask), device=mask.device)[:, None]
        places = torch.arange(length, device=mask.device)
        mirrored = (mask.sum(1, keepdim=True) - 1 - places) % length
        with torch.autocast(mask.device.type, enabled=False):  # casts would outweigh its tiny steps
            ahead = self.forwards(words)[0]
            behind = self.backwards(words[rows, mirrored])[0][rows, mirrored]
        states = (torch.cat([ahead, behind], 2) * mask[..., None]).mT
        states = functional.pad(states, (0, max(KERNEL_SIZES) - 1))
        maps = torch.cat([convolve(states)[..., :length] for convolve in self.convolutions], 1)
        return (maps * mask[:, None]).max(2).values.relu()


class HiAGM(nn.Module):
    tree: Tensor

    def __init__(self, words: Tensor, graph: LabelGraph, node_width: int):
        super().__init__()
        self.nodes = len(graph.shares)
        self.words = nn.Embedding.from_pretrained(words)
        self.text = TextRCNN(words.shape[1])
        self.project = nn.Linear(TEXT_WIDTH, self.nodes * node_width)
        self.propagate = HierarchyGCN(graph, node_width)
        self.gather = nn.Linear(self.nodes * node_width, HIDDEN_WIDTH)
        self.output = nn.Linear(HIDDEN_WIDTH, self.nodes)
        # Starting from the priors spares a short fit the steps that learn how rare types are.
        self.output.bias.data = torch.tensor(graph.shares).logit()
        self.dropout = nn.Dropout(DROPOUT)
        self.register_buffer("tree", ends(graph.downward), persistent=False)

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The hidden state, and the logit that the page is at or below each node."""
        words = functional.layer_norm(self.words(ids).float(), [self.words.embedding_dim])
        text = self.dropout(self.text(words, mask))
        states = self.project(text).float().unflatten(1, (self.nodes, -1)).transpose(0, 1)
        states = self.propagate(states.contiguous())
        hidden = self.gather(states.transpose(0, 1).flatten(1))
        hidden = functional.layer_norm(hidden.float(), [HIDDEN_WIDTH])
        return hidden, self.output(self.dropout(hidden)).float()

    def recursive_penalty(self) -> Tensor:
        """Half the squared distance between the output rows of each parent and child."""
        parents, children = (self.output.weight.index_select(0, nodes) for nodes in self.tree)
        return (parents - children).square().sum() / 2

    def label_log_probabilities(self, logits: Tensor) -> Tensor:
        """The log-probability that each node is the label: the page is in it but in no child."""
        parents, children = self.tree
        outside = functional.logsigmoid(-logits[:, children])
        return functional.logsigmoid(logits).index_add(1, parents, outside)
