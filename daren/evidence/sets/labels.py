"""Reads a batch's rule labels, on its device: which relations each group may follow. Directions are never read.

Shapes: B puzzles, G groups, R relations.
"""

from itertools import product

import torch
from torch import Tensor, nn

from daren.evidence.sets.families import RAVEN_COMPONENTS, FamilyPrior, Group
from rpmgen.pgm import triples
from rpmgen.raven import layouts, rules

COLUMNS_IN_TRIPLE = 3


class PgmLabels(nn.Module):
    attributes: Tensor
    """(G,): each group's column in a `pgm-style` store's `rules`."""
    codes: Tensor
    """(R,): each relation's number there, or -1."""
    columns: Tensor
    """(G, R, 12): the three columns that a published file sets for each triple."""

    def __init__(self, family: FamilyPrior) -> None:
        super().__init__()
        attributes = [triples.ATTRIBUTES.index(_pgm_name(group)) for group in family.groups]
        labels = [relation.label for relation in family.relations]
        codes = [triples.RELATIONS.index(label) if label in triples.RELATIONS else -1 for label in labels]
        columns = torch.zeros(len(attributes), len(codes), len(triples.META_COLUMNS))
        for (group, attribute), (relation, code) in product(enumerate(attributes), enumerate(codes)):
            if (code, attribute) in triples.TRIPLES:
                columns[group, relation, triples.meta_columns(code, attribute)] = 1
        self.register_buffer("attributes", torch.tensor(attributes), persistent=False)
        self.register_buffer("codes", torch.tensor(codes), persistent=False)
        self.register_buffer("columns", columns, persistent=False)

    def forward(self, labels: dict[str, Tensor]) -> Tensor:
        """bool (B, G, R)"""
        recorded = labels["rules"]
        if recorded.dim() == 2:
            return recorded.long()[:, self.attributes, None] == self.codes
        words_matched = torch.einsum("bnc,grc->bngr", recorded.float(), self.columns)
        return (words_matched == COLUMNS_IN_TRIPLE).any(dim=1)


class RavenLabels(nn.Module):
    owns: Tensor
    """(layouts, components, attributes, G): the group that a rule is about."""
    relations: Tensor
    """(R,): each relation's column in `rules`."""

    def __init__(self, family: FamilyPrior) -> None:
        super().__init__()
        owns = torch.zeros(len(layouts.LAYOUT_NAMES), layouts.MAX_COMPONENTS, len(rules.ATTRIBUTES), len(family.groups))
        for layout in layouts.LAYOUTS.values():
            names = [RAVEN_COMPONENTS[component.arrangement] for component in layout.components]
            for index, group in enumerate(family.groups):
                if group.component and group.component.name in names:
                    component = names.index(group.component.name)
                    owns[layout.code, component, rules.ATTRIBUTES.index(group.attribute), index] = 1
        relations = [rules.RELATIONS.index(relation.label) for relation in family.relations]
        self.register_buffer("owns", owns, persistent=False)
        self.register_buffer("relations", torch.tensor(relations), persistent=False)

    def forward(self, labels: dict[str, Tensor]) -> Tensor:
        """bool (B, G, R). The layout says which component a rule is about."""
        rows = labels["rules"][:, : rules.MAX_RULES].float().unflatten(1, (layouts.MAX_COMPONENTS, -1))
        attributes = rows[..., len(rules.RELATIONS) :]
        owns = self.owns[labels["layout"].long()]
        return torch.einsum("bcna,bcag,bcnr->bgr", attributes, owns, rows[..., self.relations]) > 0


def _pgm_name(group: Group) -> str:
    return f"{'shape' if group.component else 'line'}-{group.attribute}"


LABEL_READERS = {"pgm": PgmLabels, "raven": RavenLabels}
