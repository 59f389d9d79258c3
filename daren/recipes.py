"""The built-in methods. A recipe is a function that returns a `Recipe`; your own can call one of these."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from daren.config import Recipe, Stage
from rpmgen.errors import UserError
from rpmgen.family import DATASET_FAMILY
from rpmgen.plugins import look_up


def daren() -> Recipe:
    """Sahu et al.: a FactorVAE warm start, then GM-RPM and the row-variance reasoner together."""
    stages = (Stage("warm", 100_000, autoencode="grid"), Stage("joint", 200_000, autoencode="matrix", reason=True))
    return Recipe("daren", stages)


def staged_wren() -> Recipe:
    """Van Steenkiste et al.: a VAE, then a WReN on its frozen codes."""
    stages = (Stage("vae", 300_000, autoencode="grid"), Stage("frozen", 100_000, reason=True, freeze_encoder=True))
    return Recipe("staged-wren", stages, model="encoder-reasoner", reasoner="wren")


def e2e_wren() -> Recipe:
    """Sahu et al.: each step has a FactorVAE loss on the grid and a WReN's loss on puzzles."""
    stages = (Stage("joint", 300_000, autoencode="grid", reason=True),)
    return Recipe("e2e-wren", stages, model="encoder-reasoner", reasoner="wren")


# What the three quick recipes share: small batches at seven times the paper's rate, and a VAE that starts well.
QUICK: dict[str, Any] = {
    "batch_size": 16,
    "grid_batch_size": 32,
    "discriminator_batch_size": 16,
    "learning_rate": 7e-4,
    "reasoning_weight": 400.0,
    "discriminator_rate": 1e-4,
    "initialization": "smooth",
    "contrast": 4.0,
}


def daren_quick() -> Recipe:
    """DAReN's networks and losses, on a schedule for a CPU."""
    stages = (
        Stage("warm", 1200, autoencode="grid", decay=True),
        Stage("joint", 3000, autoencode="matrix", reason=True, decay=True),
        # On codes that are computed once, the reasoner sees three times as many puzzles in under a minute.
        Stage("polish", 1200, reason=True, freeze_encoder=True, batch_factor=8, rate_factor=4, decay=True),
    )
    return replace(daren(), name="daren-quick", stages=stages, **QUICK)


def staged_wren_quick() -> Recipe:
    """Staged-WReN in about the time that daren-quick takes."""
    stages = (
        Stage("vae", 6000, autoencode="grid", decay=True),
        Stage("frozen", 3000, reason=True, freeze_encoder=True, rate_factor=0.4, decay=True),
    )
    return replace(staged_wren(), name="staged-wren-quick", stages=stages, **QUICK)


def e2e_wren_quick() -> Recipe:
    """E2E-WReN in about the time that daren-quick takes."""
    stages = (Stage("joint", 2600, autoencode="grid", reason=True, rate_factor=0.7, decay=True),)
    return replace(e2e_wren(), name="e2e-wren-quick", stages=stages, **QUICK)


def true_factors() -> Recipe:
    """The ceiling: a reasoner that is given each panel's factors."""
    return Recipe(
        "true-factors",
        (Stage("reason", 100_000, reason=True),),
        model="encoder-reasoner",
        encoder="factors",
        objective="none",
        reasoner="wren",
        reasoning_weight=1.0,
    )


def cnn_wren() -> Recipe:
    """Barrett et al.: a CNN and a WReN, trained on the answer. The last stage only shows what the CNN has kept."""
    stages = (
        Stage("reason", epochs=8, reason=True),
        Stage("decode", epochs=0.25, autoencode="panels", freeze_encoder=True),
    )
    return Recipe(
        "cnn-wren",
        stages,
        model="encoder-reasoner",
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
        # The paper's 3e-4 is for the VAE alone. The WReN learns at CNN-WReN's rate, so that the two compare.
        Stage("vae", epochs=2, autoencode="panels", rate_factor=3),
        Stage("frozen", epochs=6, reason=True, freeze_encoder=True),
        Stage("tune", epochs=2, reason=True),
    )
    return Recipe(
        "vae-wren",
        stages,
        cnn_wren().chosen,
        latents=64,
        objective="beta-vae",
        beta_start=0.5,
        beta=4.0,
        reason_on_samples=True,
    )


def scl() -> Recipe:
    """Wu et al.'s Scattering Compositional Learner, trained on the answer."""
    return Recipe("scl", (Stage("reason", epochs=100, reason=True, decay=True),), model="scl", batch_size=32)


def evidence() -> Recipe:
    """Discrete slots, and a reasoner that sums over the rule exactly. It has its own encoder and objective."""
    stages = (
        Stage("early", 400, autoencode="grid", reason=True),
        Stage("middle", 600, autoencode="grid", reason=True, rate_factor=0.5),
        Stage("late", 1200, autoencode="grid", reason=True, rate_factor=0.5, decay=True),
    )
    return Recipe("evidence", stages, model="evidence", batch_size=8, grid_batch_size=32, validations=1)


def evidence_for_pgm() -> Recipe:
    """What `evidence` is on PGM's puzzles, where an attribute is a set of values."""
    stages = (Stage("reason", 3000, reason=True, decay=True),)
    return Recipe("evidence", stages, model="set-evidence", family="pgm", batch_size=32, validations=4)


def evidence_for_raven() -> Recipe:
    """What `evidence` is on RAVEN's puzzles."""
    return Recipe(
        "evidence",
        evidence_for_pgm().stages,
        model="set-evidence",
        family="raven",
        batch_size=24,
        validations=4,
        bits=12,
        team_weight=1.0,
        team_candidates="matrix",
        entropy_weight=0.1,
        presence_weight=2.0,
    )


RECIPES: dict[str, Callable[[], Recipe]] = {
    recipe.__name__.replace("_", "-"): recipe
    for recipe in (
        daren,
        daren_quick,
        evidence,
        staged_wren,
        staged_wren_quick,
        e2e_wren,
        e2e_wren_quick,
        cnn_wren,
        vae_wren,
        scl,
        true_factors,
    )
}
# By a recipe's name and a store's family: what takes that recipe's place there.
FAMILY_RECIPES: dict[tuple[str, str], Callable[[], Recipe]] = {
    ("evidence", "pgm-style"): evidence_for_pgm,
    ("evidence", "pgm"): evidence_for_pgm,
    ("evidence", "raven-style"): evidence_for_raven,
    ("evidence", "raven"): evidence_for_raven,
}


def load_recipe(recipe: str | Recipe, family: str = DATASET_FAMILY) -> Recipe:
    """A built-in name, or MODULE:FUNCTION, as it is for stores of this `family`. A `Recipe` stays as it is."""
    if isinstance(recipe, Recipe):
        return recipe
    function = FAMILY_RECIPES.get((recipe, family)) or look_up("recipe", recipe, RECIPES)
    result = function() if callable(function) else function
    if not isinstance(result, Recipe):
        raise UserError(f"The recipe '{recipe}' must be a function that returns a daren.Recipe.")
    return result
