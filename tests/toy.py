"""Small datasets whose pictures spell out their factors."""

import numpy as np

from rpmgen.factors import Factor, FactorSpace

TOY_FACTORS = {"shape": 3, "scale": 3, "angle": 2, "x": 4, "y": 4}


def space_of(*sizes, ordered=True, nuisance=0):
    factors = [Factor(f"f{axis}", size, tuple(range(size)), ordered=ordered) for axis, size in enumerate(sizes)]
    return FactorSpace(
        (*factors, *([Factor("spin", nuisance, tuple(range(nuisance)), rule=False)] if nuisance else []))
    )


def toy_pictures(values, side=16, channels=1):
    """Each factor lights one cell in a band of its own."""
    cells = values[:, :, None] == np.arange(4)
    bands = np.zeros((len(values), 8, 4), np.uint8)
    bands[:, : values.shape[1]] = 255 * cells
    pictures = bands[:, np.arange(side) * 8 // side][:, :, np.arange(side) * 4 // side]
    return np.repeat(pictures[..., None], channels, axis=3)


def write_toy(folder, side=16, channels=1, names=tuple(TOY_FACTORS)):
    """The catalog's path; the dataset is called `toy`."""
    folder.mkdir(parents=True, exist_ok=True)
    values = np.indices(tuple(TOY_FACTORS.values())).reshape(len(TOY_FACTORS), -1).T
    np.savez_compressed(folder / "toy.npz", images=toy_pictures(values, side, channels))
    flags = ["", "", ", rule = false", ", ordered = true", ", ordered = true"]
    factors = [
        f"'{n}' = {{ size = {size}{flag} }}" for n, size, flag in zip(names, TOY_FACTORS.values(), flags, strict=True)
    ]
    catalog = folder / "catalog.toml"
    catalog.write_text(
        "\n".join(["[toy]", 'file = "toy.npz"', 'images = "images"', "[toy.factors]", *factors]), "utf-8"
    )
    return catalog


def write_photos(folder, counts=5, sizes=(3, 3, 3, 3), side=16, keys=""):
    """The catalog's path; the dataset is called `photos`.

    `counts` says how many pictures each combination has. The last two pixels of a picture give its number.
    """
    values = np.indices(sizes).reshape(len(sizes), -1).T.repeat(np.ravel(np.broadcast_to(counts, sizes)), axis=0)
    pictures = toy_pictures(values, side)
    pictures[:, -1, -2:, 0] = np.column_stack(np.divmod(np.arange(len(values)), 256))
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "photos.npz", images=pictures, labels=values)
    factors = [f"f{axis} = {{ size = {size}, ordered = true }}" for axis, size in enumerate(sizes)]
    lines = ["[photos]", 'file = "photos.npz"', 'images = "images"', 'labels = "labels"', keys, "[photos.factors]"]
    catalog = folder / "catalog.toml"
    catalog.write_text("\n".join([*lines, *factors]), "utf-8")
    return catalog
