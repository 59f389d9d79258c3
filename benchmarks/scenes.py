"""Two stand-ins that keep a recipe from being tuned to sprites. They are not Shapes3D or MPI3D.

`room-standin` is a shaded room on Shapes3D's factor grid. `dim-standin` is a dim, noisy scene on MPI3D's, with an
object 4 to 8 pixels wide. Writing them gives a catalog for `rpmgen build`:

    python -m benchmarks.scenes DIR [--kept-only]
"""

import argparse
import colorsys
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from rpmgen.progress import tracked
from rpmgen.sources import dataset_space

SIDE = 64
HUES = np.array([colorsys.hsv_to_rgb(step / 10, 1, 1) for step in range(10)], np.float32)
SKY, FLOOR, WALL, OBJECT = range(4)
PAINTS = np.array([(9, 9, 8), (2, 7, 3), (8, 2, 2), (2, 3, 8), (5, 3, 2), (5, 5, 2)], np.float32) * 16
RINGS = np.array([(55, 35, 70), (30, 65, 55), (75, 45, 40)], np.float32)
NOISE = 4.0

Values = Sequence[Sequence[int]]


def _solid_distance(points: np.ndarray, shape: int, radius: float) -> np.ndarray:
    """Signed distance to a cube, cylinder, sphere or capsule that stands on the floor."""
    x, y, z = np.moveaxis(points - (0, radius * (1.5 if shape == 3 else 1), 0), -1, 0)
    if shape == 0:
        return np.maximum(np.maximum(abs(x), abs(z)), abs(y)) - radius
    if shape == 1:
        return np.maximum(np.hypot(x, z), abs(y)) - radius
    return np.sqrt(x**2 + z**2 + np.maximum(abs(y) - (radius / 2 if shape == 3 else 0), 0) ** 2) - radius


def _room_geometry(scale: int, shape: int, orientation: int) -> tuple[np.ndarray, np.ndarray]:
    """Which surface each pixel shows, and how brightly, by sphere tracing."""
    radius, angle = 0.75 + scale / 14, np.radians(-30 + orientation * 60 / 14)
    eye = np.array([5.5 * np.sin(angle), 2.4, -5.5 * np.cos(angle)])
    forward = (np.array([0, 1.2, 0]) - eye) / np.linalg.norm(np.array([0, 1.2, 0]) - eye)
    right = np.array([np.cos(angle), 0, np.sin(angle)])
    across = (np.arange(SIDE) + 0.5) / SIDE - 0.5
    rays = forward + across[None, :, None] * right - across[:, None, None] * np.cross(forward, right)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)

    def distances(points: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(points, -1, 0)
        walls = np.maximum(6 - np.maximum(abs(x), z), y - 3.2)
        return np.stack([40 - np.linalg.norm(points, axis=-1), y, walls, _solid_distance(points, shape, radius)])

    points = np.broadcast_to(eye, rays.shape).copy()
    for _ in range(48):
        points += rays * distances(points).min(axis=0)[..., None]
    surface, here = distances(points).argmin(axis=0), distances(points).min(axis=0)
    normals = np.stack([distances(points + 1e-3 * axis).min(axis=0) - here for axis in np.eye(3)], axis=-1) / 1e-3
    light = np.array([0.45, 0.75, -0.48])
    towards_light = points[None] + np.linspace(0.15, 4, 16)[:, None, None, None] * light
    lit = _solid_distance(towards_light, shape, radius).min(axis=0) > 0
    return surface, np.where(surface == SKY, 1, 0.45 + 0.55 * lit * (normals @ light).clip(0, 1)).astype(np.float32)


def room(values: Values) -> Iterator[np.ndarray]:
    surfaces, shades = map(np.stack, zip(*(_room_geometry(*cell) for cell in product(*values[3:])), strict=True))
    for floor, wall, thing in product(*values[:3]):
        palette = 255 * np.array([(0.6, 0.85, 0.95), HUES[floor], HUES[wall], HUES[thing]], np.float32)
        yield (palette.take(surfaces, axis=0) * shades[..., None]).astype(np.uint8)


def _coverage(shape: int, width: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """How much of each pixel a cone, cube, cylinder, hexagon, pyramid or sphere covers, with its shading."""
    u, v = dx / (width / 2), dy / (width / 2)
    distance = [
        np.maximum(0.89 * abs(u) - 0.45 * (v + 1), v - 1),
        np.maximum(abs(u), abs(v)) - 1,
        np.maximum(abs(u) - 1, abs(v) - 0.6),
        np.maximum(abs(v), 0.87 * abs(u) + 0.5 * abs(v)) - 0.87,
        0.71 * (abs(u) + abs(v) - 1),
        np.hypot(u, v) - 1,
    ][shape]
    shading = 0.85 - 0.15 * (np.sign(u) if shape in (3, 4) else u.clip(-1, 1) * (shape != 1))
    return np.stack([(0.5 - distance * width / 2).clip(0, 1), shading])


def dim(values: Values) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    rows, columns = np.mgrid[:SIDE, :SIDE].astype(np.float32) + 0.5
    swing, lift = (np.array(axis, np.float32)[:, None, None] / 39 for axis in zip(*product(*values[5:]), strict=True))
    for colour, shape, size, camera in product(*values[:4]):
        x, y = 32 + (40 * swing - 20) * (0.8 + 0.2 * lift), 20 + 3 * camera + (26 - 4 * camera) * lift
        reach = (((columns - 32) * (x - 32) + rows * y) / ((x - 32) ** 2 + y**2)).clip(0, 0.92)
        arm = (1.6 - np.hypot(columns - 32 - reach * (x - 32), rows - reach * y)).clip(0, 1)[..., None]
        width = (4.45, 7.1)[size] * (0.9 + 0.22 * lift)
        cover, shading = _coverage(shape, width, columns - x, rows - y)[..., None]
        table = np.hypot((columns - 32) / 34, (rows - 40 - 2 * camera) / (22 - 4 * camera))[..., None]
        for background in values[4]:
            scene = np.where(table < 1, 42 - 10 * table, np.where(table < 1.25, RINGS[background], 18))
            scene = (scene + arm * (70 - scene)).astype(np.float32)
            scene += cover * (PAINTS[colour] * shading - scene)
            yield (scene + NOISE * random.standard_normal(scene.shape, np.float32)).clip(0, 255).astype(np.uint8)


SCENES = {"room-standin": ("shapes3d", room), "dim-standin": ("mpi3d-real", dim)}


def write_scenes(folder: Path, kept_only: bool = False, names: Sequence[str] = tuple(SCENES)) -> Path:
    """The catalog's path. `kept_only` draws just the cells that puzzles use: 0.9 GB in place of 18.6."""
    folder.mkdir(parents=True, exist_ok=True)
    catalog = []
    for name in names:
        model, draw = SCENES[name]
        factors = dataset_space(model).factors
        values = [factor.keep if kept_only else range(factor.size) for factor in factors]
        shape = (int(np.prod([len(axis) for axis in values])), SIDE, SIDE, 3)
        with (folder / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
            for images in tracked(draw(values), name, None, " pieces"):
                file.write(images.tobytes())
        catalog += [f"[{name}]", f'file = "{name}.npy"', f"[{name}.factors]"]
        for factor, axis in zip(factors, values, strict=True):
            keep = [list(axis).index(value) for value in factor.keep]
            catalog.append(
                f"{factor.name} = {{ size = {len(axis)}, keep = {keep}, ordered = {str(factor.ordered).lower()} }}"
            )
    (folder / "catalog.toml").write_text("\n".join(catalog) + "\n")
    return folder / "catalog.toml"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kept-only", action="store_true")
    print(write_scenes(**vars(parser.parse_args())))
