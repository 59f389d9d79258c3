"""Figures of what a model's code holds."""

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from daren.figures.canvas import GAP, WHITE, draw_divergences, draw_pictures, draw_table, figure, mosaic, slant_labels
from daren.figures.sample import Encoded, latent_names
from daren.metrics import mutual_information

SHOWN_PICTURES = 10
RANKED_PICTURES = 256
TRAVERSAL_STEPS = 9
# A traversal leaves out the farthest means, which would squeeze the rest into a few steps.
TRAVERSED_QUANTILES = (0.002, 0.998)
ANIMATION_STEPS = 16
ANIMATED_PICTURES = 3
LABEL_HEIGHT = 16
SHOWN_POSTERIORS = 2
MIN_HISTOGRAM_RANGE = 1e-3


def reconstructions(encoded: Encoded) -> Figure:
    """The pictures whose error is nearest the median, so that they are typical."""
    originals = encoded.pictures.panels[:RANKED_PICTURES]
    decoded = encoded.decode(encoded.means[:RANKED_PICTURES])
    errors = ((decoded.astype(np.float32) - originals) ** 2).sum(axis=(1, 2, 3))
    first = max(0, (len(errors) - SHOWN_PICTURES) // 2)
    shown = np.argsort(errors)[first : first + SHOWN_PICTURES]
    result = figure(width=7, height=1.5)
    draw_pictures(result.subplots(), np.stack([originals[shown], decoded[shown]]), ["input", "decoded"])
    return result


def traversals(encoded: Encoded) -> Figure:
    """One picture, decoded as each latent moves alone."""
    frames = _traversed(encoded, 0, TRAVERSAL_STEPS)
    result = figure(width=6, height=0.4 + 0.56 * len(frames))
    axes = result.subplots()
    labels = latent_names(encoded.leading)
    if encoded.divergences is not None:
        labels = [f"{name} ({kl:.1f})" for name, kl in zip(labels, encoded.divergences[encoded.leading], strict=True)]
        axes.set_ylabel("latent (KL in nats)")
    draw_pictures(axes, frames, labels)
    axes.set_xlabel("from the latent's least mean to its greatest")
    return result


def animated_traversals(encoded: Encoded) -> list[Image.Image]:
    """Frames that sweep there and back: a column for each latent, a row for each starting picture."""
    starts = np.stack([_traversed(encoded, start, ANIMATION_STEPS) for start in range(ANIMATED_PICTURES)])
    column_width = encoded.pictures.panels.shape[2] + GAP
    font = ImageFont.load_default(size=12)
    frames = []
    for step in range(ANIMATION_STEPS):
        pixels = np.pad(mosaic(starts[:, :, step]), ((LABEL_HEIGHT, 0), (0, 0), (0, 0)), constant_values=WHITE)
        frame = Image.fromarray(pixels)
        for column, name in enumerate(latent_names(encoded.leading)):
            centre = ((column + 0.5) * column_width, LABEL_HEIGHT / 2)
            ImageDraw.Draw(frame).text(centre, name, "black", font, anchor="mm")
        frames.append(frame)
    return frames + frames[1:-1][::-1]


def kl_per_latent(encoded: Encoded) -> Figure:
    assert encoded.divergences is not None
    result = figure(width=max(3.4, len(encoded.divergences) / 10), height=2.2)
    draw_divergences(result.subplots(), encoded.divergences)
    return result


def posteriors(encoded: Encoded) -> Figure:
    """The means, deviations and samples of the latents that carry most."""
    assert encoded.log_variances is not None
    deviations = (0.5 * encoded.log_variances).exp().cpu().numpy()
    samples = encoded.means + deviations * np.random.default_rng(0).standard_normal(deviations.shape)
    columns = {"mean": encoded.means, "deviation": deviations, "sample": samples}
    latents = encoded.leading[:SHOWN_POSTERIORS]
    result = figure(width=7, height=1.7 * len(latents))
    for row, latent in zip(result.subplots(len(latents), len(columns), squeeze=False), latents, strict=True):
        for axes, (name, all_values) in zip(row, columns.items(), strict=True):
            values = all_values[:, latent].astype(float)
            axes.hist(values, bins=40, range=(values.min(), max(values.max(), values.min() + MIN_HISTOGRAM_RANGE)))
            axes.locator_params(axis="x", nbins=4)
            axes.set(xlabel=f"{name} of z{latent}", yticks=[])
            axes.spines["left"].set_visible(False)
    return result


def latents_by_factor(encoded: Encoded) -> Figure:
    latents = np.sort(encoded.leading)
    factors = encoded.pictures.factors
    information = mutual_information(encoded.means[:, latents], np.stack(list(factors.values()), axis=1))
    result = figure(width=1.2 + 0.5 * len(factors), height=1.1 + 0.24 * len(latents))
    axes = result.subplots()
    draw_table(axes, information, latent_names(latents), list(factors))
    slant_labels(axes)
    axes.set_title("Mutual information (nats)")
    return result


def _traversed(encoded: Encoded, start: int, steps: int) -> np.ndarray:
    """(latents, steps, H, W, C). Each latent moves over the range that its means really take."""
    latents = np.tile(encoded.means[start], (len(encoded.leading), steps, 1))
    for row, latent in zip(latents, encoded.leading, strict=True):
        least, greatest = np.quantile(encoded.means[:, latent], TRAVERSED_QUANTILES)
        row[:, latent] = np.linspace(least, greatest, steps)
    return encoded.decode(latents)
