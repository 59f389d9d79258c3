"""The result of scoring a code."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

ALL = ("factor_vae", "dci", "mig", "sap", "beta_vae", "modularity")
NOT_ASKED_FOR = "Not asked for."


class NotComputable(Exception):
    """One metric has no value for this input. The message says why; the other metrics go on."""


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Each score is between 0 and 1, higher being better, or None with a reason in `not_computed`."""

    factor_vae: float | None = None
    dci: float | None = None
    """DCI's disentanglement."""
    mig: float | None = None
    sap: float | None = None
    beta_vae: float | None = None
    modularity: float | None = None
    dci_completeness: float | None = None
    dci_informativeness: float | None = None
    not_computed: dict[str, str]
    sampling: Literal["protocol", "rows"]
    """Whether each metric drew from a whole grid, or the given rows were the sample."""
    seed: int
    factor_sizes: tuple[int, ...]
    """The number of values of each factor. Those with only one are left out of every score."""
    rows: int
    """How many codes there were to draw from."""
    latents: int
    pool: int | None
    """If the grid was too large to encode, how many random draws from it the groups were formed among."""
    noise: dict[str, float]
    """Where the rows are few enough for a classifier to memorize them, what random codes of this shape score."""

    def to_json(self) -> dict[str, Any]:
        """The object that `daren score --json` prints."""
        return asdict(self) | {"factor_sizes": list(self.factor_sizes)}
