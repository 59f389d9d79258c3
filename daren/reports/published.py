"""The two papers' own figures, in percent, and the puzzles that they were measured on. All are quoted."""

from dataclasses import dataclass
from typing import Any

from daren.recipes import load_recipe
from daren.reports.entries import Entry
from daren.reports.formats import Measure, Row
from daren.run import Run
from rpmgen.files import as_saved

# Sahu, Basioti and Pavlovic, table I: accuracy, FactorVAE score, DCI, MIG and SAP over 35 runs.
DAREN_TABLE: dict[str, dict[str, tuple[tuple[float, float | None], ...]]] = {
    "dsprites": {
        "staged-wren": ((97.4, 4.2), (74.4, 7.3), (52.9, 10.5), (28.7, 11.5), (4.0, 1.4)),
        "e2e-wren": ((99.6, 0.5), (77.6, 5.0), (58.1, 8.0), (38.2, 7.7), (6.0, 2.2)),
        "daren": ((99.3, 0.5), (79.2, 6.2), (59.0, 6.4), (39.0, 0.0), (6.0, 2.0)),
    },
    "modified-dsprites": {
        "staged-wren": ((80.0, None), (44.0, 10.6), (31.2, 7.6), (13.8, 7.1), (6.4, 2.6)),
        "e2e-wren": ((85.7, 11.4), (65.1, 10.6), (43.0, 6.9), (26.1, 9.1), (8.3, 3.3)),
        "daren": ((86.5, 10.4), (77.0, 13.2), (50.1, 11.3), (34.9, 12.4), (12.6, 4.8)),
    },
    "shapes3d": {
        "staged-wren": ((90.0, None), (84.5, 8.7), (73.9, 9.0), (44.6, 8.8), (6.3, 2.9)),
        "e2e-wren": ((98.3, 2.0), (91.3, 6.5), (79.1, 7.7), (54.9, 15.7), (8.4, 3.8)),
        "daren": ((99.2, 0.8), (98.4, 3.2), (91.6, 4.7), (68.8, 17.5), (17.2, 4.8)),
    },
    "mpi3d-realistic": {
        "staged-wren": ((55.5, 8.1), (45.0, 5.5), (37.4, 4.6), (22.7, 7.7), (9.8, 2.6)),
        "e2e-wren": ((72.7, 7.5), (55.3, 6.1), (42.5, 6.4), (29.7, 8.1), (12.8, 2.9)),
        "daren": ((73.5, 6.5), (75.8, 8.6), (50.6, 5.9), (36.1, 8.2), (19.3, 5.2)),
    },
    "mpi3d-real": {
        "staged-wren": ((61.6, 9.4), (57.8, 7.5), (46.1, 2.5), (31.2, 6.1), (14.4, 4.0)),
        "e2e-wren": ((72.2, 8.8), (65.0, 7.3), (48.0, 3.5), (34.3, 7.0), (18.2, 4.4)),
        "daren": ((74.3, 9.9), (75.8, 9.7), (51.8, 4.9), (37.0, 8.1), (20.8, 5.3)),
    },
    "mpi3d-toy": {
        "staged-wren": ((64.2, 13.3), (49.2, 4.1), (43.0, 2.5), (29.7, 7.0), (10.6, 2.4)),
        "e2e-wren": ((80.8, 3.5), (58.6, 4.2), (48.0, 2.9), (37.8, 7.9), (13.7, 2.9)),
        "daren": ((81.5, 6.8), (75.3, 15.4), (52.8, 6.8), (35.1, 9.6), (18.7, 5.5)),
    },
}
# Steenbrugge, Leroux, Verbelen and Dhoedt, table 1: validation accuracy, test accuracy and 100 x kappa on PGM.
VAE_WREN_TABLE = {
    "neutral": {"cnn-wren": (63.0, 62.6, 57.3), "vae-wren": (64.8, 64.2, 59.1)},
    "held-out-triple-pairs": {"cnn-wren": (63.9, 41.9, 33.6), "vae-wren": (64.6, 43.6, 35.5)},
    "held-out-attribute-pairs": {"cnn-wren": (46.7, 27.2, 16.8), "vae-wren": (70.1, 36.8, 27.8)},
    "held-out-triples": {"cnn-wren": (63.4, 19.0, 7.4), "vae-wren": (59.5, 24.6, 13.8)},
}

# Van Steenkiste et al.'s puzzles, as DAReN's appendix B describes them, in the terms of a store's spec.
DAREN_PROTOCOL: dict[str, list[Any]] = {
    "regime": ["neutral"],
    "relations": [["constant"]],
    "directions": [["rows"]],
    "choices": ["hard"],
    "choice_count": [6],
    "rule_counts": [None, [1, 2, 3]],
    "rule_factors": [None],
    "distinct_constants": [False],
}
# For each factor that can carry a rule: its values in the dataset, and how many of them puzzles use.
SPRITE_FACTORS = [(3, 3), (6, 3), (32, 4), (32, 4)]
ROBOT_FACTORS = [(6, 6), (6, 6), (2, 2), (3, 3), (3, 3), (40, 4), (40, 4)]
DAREN_FACTORS = {
    "dsprites": SPRITE_FACTORS,
    "modified-dsprites": [(5, 5), (6, 6), *SPRITE_FACTORS],
    "shapes3d": [(10, 10), (10, 10), (10, 10), (8, 4), (4, 4), (15, 4)],
    "mpi3d-realistic": ROBOT_FACTORS,
    "mpi3d-real": ROBOT_FACTORS,
    "mpi3d-toy": ROBOT_FACTORS,
}
DAREN_PANEL_SIZE = (64, 64)
DAREN_RUNS = 35
LOOK_ALIKES = {"sprites": "dsprites", "modified-sprites": "modified-dsprites"}
# These keep a paper's networks and losses on a shorter schedule, so that paper's row is their yardstick.
QUICK_RECIPES = {"daren-quick": "daren", "staged-wren-quick": "staged-wren", "e2e-wren-quick": "e2e-wren"}

DAREN_NOTE = (
    "Quoted from Sahu et al., table I: each row pools 7 gammas and 5 seeds, and its spread is as printed there."
)
VAE_WREN_NOTE = "Quoted from Steenbrugge et al., table 1."
STAGED_NOTE = "* Sahu et al. take this figure from van Steenkiste et al. (2019)."
CNN_NOTE = "* Steenbrugge et al. take these figures from Barrett et al. (2018)."


@dataclass(frozen=True)
class PaperRow:
    method: str
    """The built-in recipe that follows the paper."""
    label: str
    cells: Row
    notes: list[str]


def paper_row(entry: Entry, look_alikes: bool) -> PaperRow | None:
    """The paper's figures for the entry's method, if it was both trained and tested on that paper's puzzles."""
    if entry.run is None or entry.run.config.init or not entry.value("splits", "test"):
        return None
    trained_on = _training_data(entry.run)
    tested_on = trained_on if entry.on_own_store else entry.value("data")
    if trained_on is None or tested_on is None:
        return None
    recipe = entry.run.config.recipe.name
    method = QUICK_RECIPES.get(recipe, recipe)
    if trained_on["family"] == tested_on["family"] == "pgm":
        regime = trained_on["spec"].get("regime")
        return _vae_wren_row(method, regime) if tested_on["spec"].get("regime") == regime else None
    source = trained_on["dataset"]
    dataset = LOOK_ALIKES.get(source, source) if look_alikes else source
    if tested_on["dataset"] != source or entry.run.config.shape.panel_shape[:2] != DAREN_PANEL_SIZE:
        return None
    if _follows_daren(trained_on, dataset) and _follows_daren(tested_on, dataset):
        return _daren_row(method, dataset, is_look_alike=dataset != source)
    return None


def departures(entry: Entry, method: str) -> list[str]:
    """The settings in which a run differs from the recipe that follows the paper."""
    published = load_recipe(method).settings(runtime=False)
    assert entry.run is not None
    own = entry.run.config.recipe.settings(runtime=False)
    # Lengths have a column of their own, and the papers name no precision.
    compared = [key for key in own if key != "precision" and not key.endswith((".steps", ".epochs"))]
    return [key for key in compared if own[key] != published.get(key)]


def _training_data(run: Run) -> dict[str, Any] | None:
    """In the form that results give for the store that was tested on."""
    known = run.training_data()
    if known is None:
        return None
    data = known[0]
    described = {"family": data.family, "dataset": data.source.name, "spec": data.spec}
    return as_saved(described | {"factors": run.config.shape.factors})


def _follows_daren(data: dict[str, Any], dataset: str) -> bool:
    if data["family"] != "grid" or dataset not in DAREN_FACTORS:
        return False
    factors = [(factor["size"], len(factor["keep"])) for factor in data["factors"] if factor["rule"]]
    same_puzzles = all(data["spec"].get(key) in allowed for key, allowed in DAREN_PROTOCOL.items())
    return same_puzzles and sorted(factors) == sorted(DAREN_FACTORS[dataset])


def _daren_row(method: str, dataset: str, is_look_alike: bool) -> PaperRow | None:
    if method not in DAREN_TABLE[dataset]:
        return None
    cells: Row = {"n": DAREN_RUNS, "steps": load_recipe(method).steps}
    notes = [DAREN_NOTE]
    figures = DAREN_TABLE[dataset][method]
    for column, (mean, spread) in zip(("test", "FactorVAE", "DCI", "MIG", "SAP"), figures, strict=True):
        borrowed = spread is None  # The paper gives a spread for all that it measured itself.
        cells[column] = Measure(mean, spread, starred=borrowed)
        if borrowed:
            notes.append(STAGED_NOTE)
    label = f"{method} (paper, on {dataset})" if is_look_alike else f"{method} (paper)"
    return PaperRow(method, label, cells, notes)


def _vae_wren_row(method: str, regime: str) -> PaperRow | None:
    figures = VAE_WREN_TABLE.get(regime, {}).get(method)
    if figures is None:
        return None
    borrowed = method == "cnn-wren"
    measures = [Measure(figure, starred=borrowed) for figure in figures]
    cells: Row = dict(zip(("val", "test", "kappa"), measures, strict=True))
    return PaperRow(method, f"{method} (paper)", cells, [VAE_WREN_NOTE, CNN_NOTE] if borrowed else [VAE_WREN_NOTE])
