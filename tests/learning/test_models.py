import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from benchmarks.baseline import plain_wren
from daren.batch import as_pixels
from daren.data.loader import PuzzleLoader
from daren.models import daren as gm_rpm
from daren.models.decoders import ShuffledUpconv
from daren.models.initialization import initialize_vae
from daren.models.wren import WReN
from daren.objectives.regularizers import OBJECTIVES
from daren.objectives.total_correlation import Discriminator, minibatch_estimate
from daren.recipes import load_recipe
from rpmgen.errors import UserError
from tests.learning.helpers import model_of, step_input


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_networks_have_the_papers_sizes(shape):
    def weights(module):
        return sum(weight.numel() for weight in module.parameters())

    model = model_of(replace(shape, panel_shape=(64, 64, 3)))
    assert weights(model.encoder) == 1568 + 16416 + 32832 + 65600 + 262400 + 5140
    assert weights(model.decoder) == 2816 + 263168 + 65600 + 32800 + 16416 + 1539
    assert weights(model.objective) == 11000 + 5 * 1001000 + 2002
    assert weights(model.reasoner) == 31 * 512 + 2 * 513 * 512 + 513
    assert model_of(replace(shape, panel_shape=(80, 80, 1)), "cnn-wren").encoder.feature_count == 512


@pytest.mark.parametrize(("recipe", "panel"), [("daren", (21, 40, 3)), ("daren", (7, 5, 1)), ("vae-wren", (33, 64, 3))])
def test_models_adapt_to_the_panel_size(shape, recipe, panel):
    model = model_of(replace(shape, panel_shape=panel), recipe, objective="beta-vae")
    decoded = model.decoder(model.represent(model.encode(torch.zeros(2, *panel, dtype=torch.uint8))))
    assert decoded.permute(0, 2, 3, 1).shape == (2, *panel)


def test_a_model_that_cannot_adapt_says_what_it_needs(shape):
    with pytest.raises(UserError, match="at least 31 pixels"):
        model_of(shape, "cnn-wren")


@pytest.mark.parametrize("recipe", ["daren", "e2e-wren"])
def test_the_label_never_reaches_the_reasoner(shape, batch, recipe):
    model = model_of(shape, recipe, objective="beta-vae").eval()
    if recipe == "daren":
        model.active.variance.fill_(1)
    stage, seen = model.recipe.stages[-1], []
    model.reasoner.dropout.register_forward_hook(lambda _module, _input, output: seen.append(output))
    for shift in (0, 1):
        model.losses(step_input(replace(batch, answer=(batch.answer + shift) % 6), stage), stage)
    assert torch.equal(*seen)


@pytest.mark.parametrize("recipe", ["daren", "e2e-wren", "evidence", "scl"])
@torch.no_grad()
def test_each_choice_is_scored_alone(shape, batch, recipe):
    model = model_of(shape, recipe).eval()
    codes = model.encode_puzzles(batch.panels)
    codes = codes + torch.rand_like(codes)
    scores, order = model.score(codes), torch.tensor([3, 0, 5, 1, 2, 4])
    assert scores.std(dim=1).min() > 1e-5
    torch.testing.assert_close(model.score(torch.cat([codes[:, :8], codes[:, 8 + order]], 1)), scores[:, order])
    codes[:, 8] += 1
    torch.testing.assert_close(model.score(codes)[:, 1:], scores[:, 1:])


@pytest.mark.parametrize(("projection", "choice_count"), [(0, 6), (256, 8)])
def test_the_fast_wren_equals_a_plain_loop_over_pairs(shape, projection, choice_count):
    wren = WReN(replace(load_recipe("e2e-wren"), projection=projection), shape, 5).double().eval()
    codes = torch.randn(2, 8 + choice_count, 5, dtype=torch.double, requires_grad=True)

    def looped(puzzle, choice):
        panels = wren.project(torch.cat([puzzle[[*range(8), 8 + choice]], torch.eye(9)], dim=1))
        pairs = torch.stack([torch.cat([first, second]) for first in panels for second in panels])
        return wren.output(wren.graph(wren.edge(wren.pair(pairs).relu()).sum(dim=0)))[0]

    expected = torch.stack(
        [torch.stack([looped(puzzle, choice) for choice in range(choice_count)]) for puzzle in codes]
    )
    inputs, direction = [codes, *wren.parameters()], torch.randn_like(expected)
    gradients = torch.autograd.grad(expected, inputs, direction)
    for scores in (wren(codes[:, :8], codes[:, 8:]), plain_wren(wren, codes[:, :8], codes[:, 8:])):
        torch.testing.assert_close(scores, expected)
        torch.testing.assert_close(torch.autograd.grad(scores, inputs, direction), gradients)


@given(
    channels=st.integers(1, 3),
    sides=st.tuples(st.integers(1, 6), st.integers(1, 6)),
    geometry=st.sampled_from([(4, 1, 0), (3, 0, 0), (3, 0, 1), (3, 0, (0, 1))]),
)
def test_the_shuffled_upconv_is_a_transposed_convolution(channels, sides, geometry):
    size, *paddings = geometry
    layer, maps = ShuffledUpconv(5, channels, size, 2, *paddings), torch.randn(2, 5, *sides)
    layer.to(memory_format=torch.channels_last)
    torch.testing.assert_close(layer(maps), F.conv_transpose2d(maps, layer.weight, layer.bias, 2, *paddings))


def test_row_averaging_by_hand():
    mean = torch.tensor([[1.0, 2, 6], [0, 0, 3], [-1, -2, -3]])[None, :, :, None].repeat(1, 1, 1, 2)
    log_variance = torch.tensor([1.0, 2, 6]).log()[None, None, :, None].expand(1, 3, 3, 2)
    new_mean, new_log_variance = gm_rpm.average_rows(mean, log_variance, torch.tensor([[True, False]]))
    assert new_mean[0, :, :, 0].tolist() == [[3, 3, 3], [1, 1, 1], [-2, -2, -2]]
    torch.testing.assert_close(new_log_variance[..., 0].exp(), torch.full((1, 3, 3), 3.0))
    assert torch.equal(new_mean[..., 1], mean[..., 1])
    assert torch.equal(new_log_variance[..., 1], log_variance[..., 1])


def test_the_row_divergence_is_equation_12():
    mean, log_variance = torch.randn(2, 4, 3, 3, 5)
    deviation = (log_variance / 2).exp()
    pairs = kl_divergence(
        Normal(mean[:, :, :, None], deviation[:, :, :, None]), Normal(mean[:, :, None], deviation[:, :, None])
    )
    torch.testing.assert_close(gm_rpm.row_divergence(mean, log_variance), pairs.sum(dim=(1, 2, 3)) / 27)


@pytest.mark.parametrize(
    ("active", "rule_count", "expected"),
    [
        ([0, 1, 1, 1], None, [0, 1, 1, 0]),
        ([1, 1, 1, 1], None, [1, 1, 1, 0]),
        ([0, 0, 0, 0], None, [0, 0, 0, 0]),
        ([0, 0, 0, 1], None, [0, 0, 0, 0]),
        ([0, 1, 1, 1], 1, [0, 1, 0, 0]),
        ([0, 0, 1, 0], 3, [0, 0, 1, 0]),
    ],
)
def test_rule_latents_are_the_active_ones_that_vary_least(active, rule_count, expected):
    mean = torch.arange(3.0)[None, None, :, None].expand(1, 3, 3, 1) * torch.tensor([0, 0.1, 0.5, 2])
    divergence = gm_rpm.row_divergence(mean, torch.zeros_like(mean))
    active = torch.tensor(active).bool()
    if rule_count is None:
        rule = gm_rpm.below_midpoint(divergence, active)
    else:
        rule = gm_rpm.lowest(divergence, active, torch.tensor([rule_count]))
    assert rule[0].tolist() == expected


@pytest.mark.parametrize("settings", [{"true_rule_count": True}, {"rule_test": "spread"}])
def test_perfect_codes_give_the_true_rule(shape, store, settings):
    puzzles = PuzzleLoader(store, batch_size=200, array="factors")[0]
    is_rule_factor = torch.tensor([factor.rule for factor in shape.factors])
    matrix = puzzles.completed(puzzles.panels).float()
    model = model_of(shape, objective="beta-vae", latents=len(shape.factors), **settings)
    model.active.variance.copy_(matrix.flatten(0, 1).var(dim=0) * is_rule_factor)
    mean = matrix.unflatten(1, (3, 3))
    found = model.rule_latents(mean, torch.zeros_like(mean), puzzles)
    assert torch.equal(found, puzzles.labels["rules"] > 0)


def test_at_most_k_latents_are_active():
    active = gm_rpm.ActiveLatents(latents=5, threshold=0.05, limit=2)
    active.variance.copy_(torch.tensor([0.5, 0.01, 2.0, 1.0, 0.2]))
    assert active.mask.tolist() == [False, False, True, True, False]


def test_under_the_smooth_initialization_pictures_get_different_features(shape, batch):
    def spread(initialization):
        encoder = model_of(shape, objective="beta-vae", initialization=initialization).encoder
        return encoder.network(as_pixels(batch.panels[:, 0])).std(dim=0).mean()

    assert spread("smooth") > 10 * spread("torch")


@pytest.mark.parametrize("size", [3, 4])
def test_under_the_smooth_initialization_a_flat_map_is_drawn_with_no_checkerboard(shape, size):
    upconv = torch.nn.ConvTranspose2d(8, 3, size, stride=2)
    initialize_vae(model_of(shape, objective="beta-vae").encoder, upconv, smooth=True)
    inside = upconv(torch.rand(1, 8, 1, 1).expand(-1, -1, 6, 6))[0, :, 2:-2, 2:-2].flatten(1)
    assert inside.std(dim=1).max() < 1e-5 * inside.abs().max()


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda panels: panels / 255, "uint8"), (lambda panels: panels.movedim(-1, -3), "movedim")]
)
@pytest.mark.parametrize("recipe", ["e2e-wren", "evidence"])
def test_pixels_in_another_range_or_order_are_refused(shape, batch, recipe, spoil, cause):
    with pytest.raises(UserError, match=cause):
        model_of(shape, recipe).solve(spoil(batch.panels))


def test_each_loss_moves_only_its_own_weights(shape, batch):
    model = model_of(shape)
    stage = model.recipe.stages[1]
    with torch.autograd.set_detect_anomaly(True):
        losses = model.losses(step_input(batch, stage), stage)
        reached = {}
        for name in losses.keys() - {"accuracy"}:
            model.zero_grad()
            losses[name].backward(retain_graph=True)
            reached[name] = {key.split(".")[0] for key, weight in model.named_parameters() if weight.grad is not None}
    assert reached == {
        "reasoning": {"encoder", "reasoner"},
        "reconstruction": {"encoder", "decoder"},
        "kl": {"encoder"},
        "total_correlation": {"encoder"},
        "discriminator": {"objective"},
    }
    assert [group["lr"] for group in model.parameter_groups()] == [1e-4, 1e-5]


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_total_correlation_is_near_the_analytic_value(correlation):
    def draw(count, scale=1.0):
        covariance = torch.tensor([[scale, correlation], [correlation, scale]])
        return torch.randn(count, 2) @ torch.linalg.cholesky(covariance).T

    analytic, discriminator = -0.5 * math.log(1 - correlation**2), Discriminator(2, width=32, depth=2)
    optimizer = torch.optim.Adam(discriminator.parameters(), 3e-3)
    for _ in range(400):
        optimizer.zero_grad()
        discriminator.loss(draw(1024)).backward()
        optimizer.step()
    assert discriminator.estimate(draw(20_000)).item() == pytest.approx(analytic, abs=0.08)
    mean = draw(2000, scale=0.95)
    latents = mean + 0.05**0.5 * torch.randn_like(mean)
    assert minibatch_estimate(mean, torch.full_like(mean, math.log(0.05)), latents).item() == pytest.approx(
        analytic, abs=0.08
    )


def test_the_objectives_by_hand():
    recipe = load_recipe("daren").with_settings({"beta": 4, "beta_start": 2, "gamma": 3})
    mean, log_variance = torch.tensor([[1.0, 1], [-1, -1]]), torch.zeros(2, 2)

    def terms(name, progress=0.5):
        found = OBJECTIVES[name](recipe)(mean, log_variance, mean, torch.tensor(progress))
        return {key: pytest.approx(value.item()) for key, value in found.items()}

    assert terms("beta-vae") == {"kl": 3}
    assert terms("annealed-vae", 0.2) == {"kl": 1000 * (15 - 1)}
    assert terms("dip-vae-i") == {"kl": 3, "covariance": 3 * 2}
    assert terms("dip-vae-ii") == {"kl": 3, "covariance": 3 * 4}
