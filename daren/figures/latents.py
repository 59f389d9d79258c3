"""Figures of what a model's code holds."""

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from daren.figures.canvas import GAP, draw_pictures, draw_table, figure, mosaic, slant_labels
from daren.figures.sample import Encoded, latent_names
from daren.metrics import mutual_information

SHOWN_PICTURES, RANKED_PICTURES = 10, 256
TRAVERSAL_STEPS, ANIMATION_STEPS, ANIMATED_PICTURES = 9, 16, 3
LABEL_HEIGHT = 16


def reconstructions(encoded: Encoded) -> Figure:
    """The pictures whose error is nearest the median, so that the figure neither flatters nor slanders."""
    originals = encoded.pictures.panels[:RANKED_PICTURES]
    decoded = encoded.decode(encoded.means[:RANKED_PICTURES])
    ranked = np.argsort(((decoded.astype(np.float32) - originals) ** 2).sum(axis=(1, 2, 3)))
    shown = ranked[max(0, (len(ranked) - SHOWN_PICTURES) // 2) :][:SHOWN_PICTURES]
    result = figure(7, 1.5)
    draw_pictures(result.subplots(), np.stack([originals[shown], decoded[shown]]), ["input", "decoded"])
    return result


def traversals(encoded: Encoded) -> Figure:
    frames = _traversed(encoded, 0, TRAVERSAL_STEPS)
    labels = [f"z{latent} ({encoded.divergences[latent]:.1f})" for latent in encoded.leading]
    result = figure(6, 0.4 + 0.56 * len(frames))
    axes = result.subplots()
    draw_pictures(axes, frames, labels)
    axes.set(xlabel="from the latent's least mean to its greatest", ylabel="latent (KL in nats)")
    return result


def animated_traversals(encoded: Encoded) -> list[Image.Image]:
    """Frames that sweep there and back: a column for each latent, a row for each starting picture."""
    starts = np.stack([_traversed(encoded, start, ANIMATION_STEPS) for start in range(ANIMATED_PICTURES)])
    frames = []
    for step in [*range(ANIMATION_STEPS), *range(ANIMATION_STEPS - 2, 0, -1)]:
        frame = Image.fromarray(
            np.pad(mosaic(starts[:, :, step]), ((LABEL_HEIGHT, 0), (0, 0), (0, 0)), constant_values=255)
        )
        for column, name in enumerate(latent_names(encoded.leading)):
            place = ((column + 0.5) * (starts.shape[4] + GAP), LABEL_HEIGHT / 2)
            ImageDraw.Draw(frame).text(place, name, "black", ImageFont.load_default(12), anchor="mm")
        frames.append(frame)
    return frames


def kl_per_latent(encoded: Encoded) -> Figure:
    count = len(encoded.divergences)
    result = figure(max(3.4, count / 10), 2.2)
    axes = result.subplots()
    axes.bar(range(count), encoded.divergences)
    axes.set(xlabel="latent", ylabel="KL from the prior (nats)", xticks=range(0, count, 1 + count // 17))
    return result


def posteriors(encoded: Encoded) -> Figure:
    """The means, deviations and samples of the two latents that carry most."""
    assert encoded.log_variances is not None
    deviations, latents = (0.5 * encoded.log_variances).exp().cpu().numpy(), encoded.leading[:2]
    samples = encoded.means + deviations * np.random.default_rng(0).standard_normal(deviations.shape)
    result = figure(7, 1.7 * len(latents))
    for row, latent in zip(result.subplots(len(latents), 3, squeeze=False), latents, strict=True):
        for axes, (name, values) in zip(
            row, {"mean": encoded.means, "deviation": deviations, "sample": samples}.items(), strict=True
        ):
            low, high = float(values[:, latent].min()), float(values[:, latent].max())
            axes.hist(values[:, latent].astype(float), bins=40, range=(low, max(high, low + 1e-3)))
            axes.locator_params(axis="x", nbins=4)
            axes.set(xlabel=f"{name} of z{latent}", yticks=[])
            axes.spines["left"].set_visible(False)
    return result


def latents_by_factor(encoded: Encoded) -> Figure:
    latents, factors = np.sort(encoded.leading), encoded.pictures.factors
    information = mutual_information(encoded.means[:, latents], np.stack(list(factors.values()), axis=1))
    result = figure(1.2 + 0.5 * len(factors), 1.1 + 0.24 * len(latents))
    axes = result.subplots()
    draw_table(axes, information, latent_names(latents), list(factors))
    slant_labels(axes)
    axes.set_title("Mutual information (nats)")
    return result


def _traversed(encoded: Encoded, start: int, steps: int) -> np.ndarray:
    """(latents, steps, H, W, C). Each latent moves over the range that its means really take."""
    latents = np.tile(encoded.means[start], (len(encoded.leading), steps, 1))
    for row, latent in zip(latents, encoded.leading, strict=True):
        least, greatest = np.quantile(encoded.means[:, latent], (0.002, 0.998))
        row[:, latent] = np.linspace(least, greatest, steps)
    return encoded.decode(latents)
