"""`daren score`: disentanglement metrics for anyone's codes."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..common import PATH, comma_list, json_option, print_json, print_table

if TYPE_CHECKING:
    from daren.metrics import Scores

TITLES = {
    "factor_vae": "FactorVAE score",
    "dci": "DCI disentanglement",
    "dci_completeness": "DCI completeness",
    "dci_informativeness": "DCI informativeness",
    "mig": "MIG",
    "sap": "SAP",
    "beta_vae": "BetaVAE score",
    "modularity": "Modularity",
}
SAMPLING = {
    "protocol": "Drawn from the whole grid ({sizes}) by each metric's protocol, with seed {seed}.",
    "rows": "The rows do not cover their grid ({sizes}): the first two thirds train and the rest test.",
}


@click.command()
@click.argument("file", metavar="CODES.npz", type=PATH)
@click.option(
    "--metrics",
    callback=comma_list,
    metavar="NAME,...",
    help="Any of factor_vae, dci, mig, sap, beta_vae, modularity.  [default: all]",
)
@click.option("--seed", default=0, help="Seeds the draws from a whole grid.")
@json_option
def score(file: Path, metrics: tuple[str, ...] | None, seed: int, as_json: bool) -> None:
    """Measure how disentangled any model's codes are.

    The file holds the arrays `codes` (rows, latents) and `factors` (rows, factors). If the rows cover every
    combination of factor values, each metric samples by its published protocol. Otherwise the first two thirds train,
    the rest test, and the FactorVAE and BetaVAE scores are left out.

    \b
    Example:
      daren score codes.npz --metrics mig,dci --json
    """
    from daren.metrics import ALL, read_codes, score_codes

    scores = score_codes(*read_codes(file), seed=seed, metrics=ALL if metrics is None else metrics)
    if as_json:
        print_json(scores.to_json())
    else:
        print_scores(scores)


def print_scores(scores: "Scores") -> None:
    """A line for each score, or for the reason it has none, then how the sample was drawn."""
    from daren.metrics.scores import NOT_ASKED_FOR

    rows = [["", "score", "noise gets"]] if scores.noise else []
    reasons = []
    for name, title in TITLES.items():
        value = getattr(scores, name)
        if value is not None:
            noise = [f"{scores.noise[name]:.3f}"] if scores.noise else []
            rows.append([title, f"{value:.3f}", *noise])
        elif scores.not_computed.get(name, NOT_ASKED_FOR) != NOT_ASKED_FOR:
            reasons.append(f"{title}: none. {scores.not_computed[name]}")
    print_table(rows)
    for reason in reasons:
        click.echo(reason)
    sizes = " x ".join(map(str, scores.factor_sizes))
    sampling = SAMPLING[scores.sampling].format(sizes=sizes, seed=scores.seed)
    if scores.pool:
        sampling += f" The FactorVAE and BetaVAE scores form their groups among {scores.pool:,} such draws."
    click.echo(f"\n{scores.rows:,} rows of {scores.latents} latents. {sampling}")
