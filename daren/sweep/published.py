"""The two papers' own figures, in percent, as (mean, spread). They are quoted, never measured here."""

Figures = dict[str, tuple[float, float | None]]

# Sahu, Basioti and Pavlovic, table I: accuracy, FactorVAE score, DCI, MIG and SAP over 35 runs.
_TABLE_I: dict[str, dict[str, tuple[tuple[float, float | None], ...]]] = {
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
_TABLE_1 = {
    "neutral": {"cnn-wren": (63.0, 62.6, 57.3), "vae-wren": (64.8, 64.2, 59.1)},
    "held-out-triple-pairs": {"cnn-wren": (63.9, 41.9, 33.6), "vae-wren": (64.6, 43.6, 35.5)},
    "held-out-attribute-pairs": {"cnn-wren": (46.7, 27.2, 16.8), "vae-wren": (70.1, 36.8, 27.8)},
    "held-out-triples": {"cnn-wren": (63.4, 19.0, 7.4), "vae-wren": (59.5, 24.6, 13.8)},
}
LOOK_ALIKES = {"sprites": "dsprites", "modified-sprites": "modified-dsprites"}


def published(dataset: str, regime: str, recipe: str) -> Figures:
    """By the summary table's column; empty where no paper reports that combination."""
    if dataset == "pgm":
        row = _TABLE_1.get(regime, {}).get(recipe, ())
        return {column: (value, None) for column, value in zip(("val", "test", "kappa"), row, strict=False)}
    pairs = _TABLE_I.get(dataset, {}).get(recipe, ()) if regime == "neutral" else ()
    return dict(zip(("test", "FactorVAE", "DCI", "MIG", "SAP"), pairs, strict=False))
