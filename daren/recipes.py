"""The built-in methods. A recipe is a function that returns a `Recipe`; your own can call one of these."""

from collections.abc import Callable
from dataclasses import replace

from daren.config import Recipe, Stage
from rpmgen.errors import UserError
from rpmgen.plugins import look_up


def daren() -> Recipe:
    """Sahu et al.: a FactorVAE warm start, then GM-RPM and the row-variance reasoner together."""
    return Recipe(
        "daren",
        (Stage("warm", 100_000, autoencode="grid"), Stage("joint", 200_000, autoencode="matrix", reason=True)),
    )


def staged_wren() -> Recipe:
    """Van Steenkiste et al.: a VAE, then a WReN on its frozen codes."""
    stages = (Stage("vae", 300_000, autoencode="grid"), Stage("frozen", 100_000, reason=True, freeze_encoder=True))
    return Recipe("staged-wren", stages, reasoner="wren")


def e2e_wren() -> Recipe:
    """Sahu et al.: each step has a FactorVAE loss on the grid and a WReN's loss on puzzles."""
    return Recipe("e2e-wren", (Stage("joint", 300_000, autoencode="grid", reason=True),), reasoner="wren")


def true_factors() -> Recipe:
    """The ceiling: a reasoner that is given each panel's factors."""
    stages = (Stage("reason", 100_000, reason=True),)
    return Recipe("true-factors", stages, encoder="factors", reasoner="wren", objective="none", reasoning_weight=1.0)


def cnn_wren() -> Recipe:
    """Barrett et al.: a CNN and a WReN, trained on the answer. The last stage only shows what the CNN has kept."""
    return Recipe(
        "cnn-wren",
        (
            Stage("reason", epochs=8, reason=True),
            Stage("decode", epochs=0.25, autoencode="panels", freeze_encoder=True),
        ),
        encoder="pgm",
        decoder="pgm",
        reasoner="wren",
        projection=256,
        objective="none",
        likelihood="squared-error",
        reasoning_weight=1.0,
        batch_size=32,
    )


def vae_wren() -> Recipe:
    """Steenbrugge et al.: a beta-VAE with a rising beta, a WReN on its frozen samples, then both."""
    stages = (
        Stage("vae", epochs=2, autoencode="panels"),
        Stage("frozen", epochs=6, reason=True, freeze_encoder=True),
        Stage("tune", epochs=2, reason=True),
    )
    return replace(
        cnn_wren(),
        name="vae-wren",
        stages=stages,
        latents=64,
        objective="beta-vae",
        beta_start=0.5,
        beta=4.0,
        reason_on_samples=True,
        learning_rate=3e-4,
    )


def evidence() -> Recipe:
    """Discrete slots, and a reasoner that sums over the rule exactly. It has its own encoder and objective."""
    stages = (
        Stage("early", 400, autoencode="grid", reason=True),
        Stage("middle", 600, autoencode="grid", reason=True, rate_factor=0.5),
        Stage("late", 1200, autoencode="grid", reason=True, rate_factor=0.5, decay=True),
    )
    options = {"slots": 12, "values": 12, "census_weight": 1.0, "anchor_weight": 3.0, "reconstruction_weight": 2.0}
    return Recipe(
        "evidence",
        stages,
        model="evidence",
        encoder="evidence",
        latents=2,
        objective="beta-vae",
        beta=0.15,
        reasoning_weight=1.0,
        options=options,
        batch_size=8,
        grid_batch_size=32,
        learning_rate=3e-3,
        validations=1,
    )


RECIPES: dict[str, Callable[[], Recipe]] = {
    recipe.__name__.replace("_", "-"): recipe
    for recipe in (daren, evidence, staged_wren, e2e_wren, cnn_wren, vae_wren, true_factors)
}


def load_recipe(recipe: str | Recipe) -> Recipe:
    """A built-in name, or MODULE:FUNCTION."""
    if isinstance(recipe, Recipe):
        return recipe
    function = look_up("recipe", recipe, RECIPES)
    result = function() if callable(function) else function
    if not isinstance(result, Recipe):
        raise UserError(f"The recipe '{recipe}' must be a function that returns a daren.config.Recipe.")
    return result
