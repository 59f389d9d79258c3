"""The Wild Relation Network (Barrett et al.): an MLP on all 81 ordered pairs of a completed matrix, summed and scored.

Two things make it fast without changing its result. The context's 64 pairs are computed once, not once for each
choice. The first layer is linear in each half of a pair, so it is applied to panels and not to pairs.

Shapes: B puzzles, A choices, D numbers in a code, F features.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
import torch.nn.functional as F
from msgspec import Meta
from torch import Tensor, nn

from daren.batch import DataShape, PuzzleBatch
from daren.config import Recipe
from daren.models.reasoner import Reasoner, SharedDropout, mlp
from daren.precision import in_float32
from daren.settings import Share, Weight
from daren.slices import in_slices
from rpmgen.errors import UserError
from rpmgen.puzzles import CONTEXT_PANELS

CELLS = CONTEXT_PANELS + 1
EDGE_WIDTH = 512
GRAPH_WIDTH = 256


class WReN(Reasoner):
    @dataclass(frozen=True)
    class Settings(Reasoner.Settings):
        dropout: Share = 0.5
        projection: Annotated[int, Meta(ge=0, le=65_536)] = 0
        """The width of the linear map of each tagged code; 0 for none."""
        meta_weight: Weight = 0.0
        """The weight of predicting a puzzle's meta-targets."""

    settings: Settings

    def __init__(self, recipe: Recipe, shape: DataShape, code_size: int) -> None:
        super().__init__(recipe, shape, code_size)
        projection = self.settings.projection
        meta_targets = shape.meta_targets if self.settings.meta_weight else 0
        if self.settings.meta_weight and not meta_targets:
            raise UserError("meta_weight needs meta-targets, which only PGM and RAVEN stores and their like have.")
        tagged_size = code_size + CELLS
        self.project = nn.Linear(tagged_size, projection) if projection else nn.Identity()
        self.pair = nn.Linear(2 * (projection or tagged_size), EDGE_WIDTH)
        self.edge = mlp(EDGE_WIDTH, EDGE_WIDTH, EDGE_WIDTH, EDGE_WIDTH)
        self.graph = mlp(EDGE_WIDTH, GRAPH_WIDTH, GRAPH_WIDTH)
        self.dropout = SharedDropout(self.settings.dropout)
        self.output = nn.Linear(GRAPH_WIDTH, 1 + meta_targets)
        # Glorot's initialization: over seven layers, torch's default shrinks the input far below the biases.
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, context: Tensor, choices: Tensor) -> Tensor:
        return self._outputs(context, choices)[..., 0]

    def losses(self, context: Tensor, choices: Tensor, batch: PuzzleBatch) -> dict[str, Tensor]:
        outputs = self._outputs(context, choices)
        losses = self.answer_loss(outputs[..., 0], batch)
        if self.settings.meta_weight:
            predicted = outputs[..., 1:].sum(dim=1)
            meta = F.binary_cross_entropy_with_logits(predicted, batch.labels["meta_target"].float())
            losses["meta"] = self.settings.meta_weight * meta
        return losses

    def edges(self, matrix: Tensor) -> Tensor:
        left, right = self._halves(matrix[:, :CONTEXT_PANELS], matrix[:, CONTEXT_PANELS:])
        return self.edge((left[:, :, None] + right[:, None]).relu())

    def _outputs(self, context: Tensor, choices: Tensor) -> Tensor:
        """(B, A, 1 + meta-targets): each choice's score first."""
        summed = in_slices(self, self._summed_edges, *self._halves(context, choices))
        with in_float32(summed):
            return self.output(self.dropout(self.graph(summed)))

    def _halves(self, context: Tensor, choices: Tensor) -> tuple[Tensor, Tensor]:
        """Each panel's share of the first layer, as a pair's left and as its right: (B, 8 + A, F) each."""
        codes = torch.cat([context, choices], dim=1)
        # Every choice is tagged as the last cell.
        cells = torch.arange(codes.shape[1], device=codes.device).clamp(max=CONTEXT_PANELS)
        tags = torch.eye(CELLS, device=codes.device)[cells].expand(len(codes), -1, -1)
        tagged = self.project(torch.cat([codes, tags], dim=2))
        left, right = self.pair.weight.chunk(2, dim=1)
        return F.linear(tagged, left), F.linear(tagged, right, self.pair.bias)

    def _summed_edges(self, left: Tensor, right: Tensor) -> Tensor:
        """(B, A, F): the sum over the 81 pairs of the matrix that each choice completes."""
        sizes = [CONTEXT_PANELS, left.shape[1] - CONTEXT_PANELS]
        context_left, choice_left = left.split(sizes, dim=1)
        context_right, choice_right = right.split(sizes, dim=1)
        within_context = (context_left[:, :, None] + context_right[:, None]).flatten(1, 2)[:, None]
        choice_first = choice_left[:, :, None] + context_right[:, None]
        choice_second = context_left[:, None] + choice_right[:, :, None]
        choice_twice = (choice_left + choice_right)[:, :, None]
        with_choice = torch.cat([choice_first, choice_second, choice_twice], dim=2)
        return self._edge_sums(within_context).to(self.pair.weight.dtype) + self._edge_sums(with_choice)

    def _edge_sums(self, pairs: Tensor) -> Tensor:
        """The first layer's outputs (B, groups, pairs, F), through the other layers and summed over pairs."""
        return self.edge(pairs.flatten(0, 2).relu_()).view(pairs.shape).sum(dim=2)
