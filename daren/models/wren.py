"""The Wild Relation Network: an MLP on all 81 ordered pairs of a completed matrix, summed, then scored.

Two things make it fast without changing its result. The context's 64 pairs are computed once, not once for each
choice. The first layer is linear in each half of a pair, so it is applied to panels and not to pairs.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape, PuzzleBatch
from daren.config import Recipe
from daren.hardware import in_float32, in_slices
from daren.models.reasoner import Reasoner, SharedDropout, mlp
from rpmgen.errors import UserError

EDGE_WIDTH, GRAPH_WIDTH = 512, 256


class WReN(Reasoner):
    def __init__(self, recipe: Recipe, shape: DataShape, code_size: int) -> None:
        super().__init__(recipe, shape, code_size)
        if recipe.meta_weight and not shape.meta_targets:
            raise UserError("meta_weight needs meta-targets, which only PGM, PGM-style and RAVEN stores have.")
        self.project = nn.Linear(code_size + 9, recipe.projection) if recipe.projection else nn.Identity()
        self.pair = nn.Linear(2 * (recipe.projection or code_size + 9), EDGE_WIDTH)
        self.edge = mlp(*[EDGE_WIDTH] * 4)
        self.graph = mlp(EDGE_WIDTH, GRAPH_WIDTH, GRAPH_WIDTH)
        self.dropout = SharedDropout(recipe.dropout)
        self.output = nn.Linear(GRAPH_WIDTH, 1 + (shape.meta_targets if recipe.meta_weight else 0))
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
        if self.recipe.meta_weight:
            meta = F.binary_cross_entropy_with_logits(outputs[..., 1:].sum(dim=1), batch.labels["meta_target"].float())
            losses["meta"] = self.recipe.meta_weight * meta
        return losses

    def edges(self, matrix: Tensor) -> Tensor:
        """Every pair's features (B, 9, 9, F) for completed matrices (B, 9, D)."""
        left, right = self._halves(matrix[:, :8], matrix[:, 8:])
        return self.edge((left[:, :, None] + right[:, None]).relu())

    def _outputs(self, context: Tensor, choices: Tensor) -> Tensor:
        summed = in_slices(self, self._summed_edges, *self._halves(context, choices))
        with in_float32(summed):
            return self.output(self.dropout(self.graph(summed)))

    def _halves(self, context: Tensor, choices: Tensor) -> tuple[Tensor, Tensor]:
        """Each panel's share of the first layer, as a pair's left and as its right: (B, 8 + A, F) each."""
        codes = torch.cat([context, choices], dim=1)
        places = torch.arange(codes.shape[1], device=codes.device).clamp(max=8)
        tags = torch.eye(9, device=codes.device)[places].expand(len(codes), -1, -1)
        tagged = self.project(torch.cat([codes, tags], dim=2))
        left, right = self.pair.weight.chunk(2, dim=1)
        return F.linear(tagged, left), F.linear(tagged, right, self.pair.bias)

    def _summed_edges(self, left: Tensor, right: Tensor) -> Tensor:
        choice_count = left.shape[1] - 8
        (context_left, choice_left), (context_right, choice_right) = (
            x.split([8, choice_count], 1) for x in (left, right)
        )
        shared = context_left[:, :, None] + context_right[:, None]
        own = [
            choice_left[:, :, None] + context_right[:, None],
            context_left[:, None] + choice_right[:, :, None],
            (choice_left + choice_right)[:, :, None],
        ]
        shared_sum = self.edge(shared.flatten(0, 2).relu_()).view(len(left), 1, 64, -1).sum(dim=2)
        own_sums = (
            self.edge(torch.cat(own, dim=2).flatten(0, 2).relu_()).view(len(left), choice_count, 17, -1).sum(dim=2)
        )
        return shared_sum.to(self.pair.weight.dtype) + own_sums
