"""Names the rules that decided a puzzle. Shapes: A choices, H hypotheses, G groups."""

from torch import Tensor

from daren.evidence.mixture import log_slot_scores
from daren.evidence.sets.families import LEARNED, FamilyPrior, Group
from daren.models.model import Explanation

CAPTION = "Each attribute's share of the score: a choice loses where it breaks a rule"
MAX_ROWS = 8
MIN_SPREAD = 1.0
"""In nats. A group that scores all choices about alike has decided nothing."""
MAX_SHORTFALL = 2.0
"""In nats. Of the hypotheses this close to the best, the first is named: a constant row also fits OR."""
UNLABELLED_NAMES = {"size": "attribute 1", "type": "attribute 2"}


def explanation(evidence: Tensor, family: FamilyPrior, labelled: bool) -> Explanation:
    """From one puzzle's log evidence (A, H, G). Only a `labelled` model knows the names of what it has learned."""
    evidence = evidence.cpu()
    shares = log_slot_scores(evidence)
    picked = evidence[shares.sum(dim=1).argmax()]
    spreads = shares.amax(dim=0) - shares.amin(dim=0)
    row_count = int((spreads > MIN_SPREAD).sum().clamp(1, MAX_ROWS))
    deciding = spreads.topk(row_count).indices.sort().values

    hypotheses = _hypothesis_names(family, labelled)
    rows = []
    for group in deciding.tolist():
        log_odds = picked[:, group]
        named = int((log_odds >= log_odds.max() - MAX_SHORTFALL).int().argmax())
        rule = hypotheses[named] if log_odds.logsumexp(dim=0) > 0 else "no rule"
        rows.append(f"{_group_name(family.groups[group], labelled)}: {rule}")
    return Explanation(CAPTION, rows, shares[:, deciding].T, ".1f")


def _group_name(group: Group, labelled: bool) -> str:
    attribute = group.attribute if labelled else UNLABELLED_NAMES.get(group.attribute, group.attribute)
    return f"{group.component.name} {attribute}" if group.component else f"line {attribute}"


def _hypothesis_names(family: FamilyPrior, labelled: bool) -> list[str]:
    relations = [
        relation.label if labelled or relation.form != LEARNED else "a learned relation"
        for relation in family.relations
    ]
    return [f"{relation} in {direction}" for direction in family.directions for relation in relations]
