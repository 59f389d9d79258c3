"""Arguments and options that several `daren` commands share."""

import click

from ..common import PATH


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"'{pair}' must be KEY=VALUE, such as gamma=20.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}


device_option = click.option("--device", help="cpu, cuda or cuda:N.  [default: cuda if there is one]")
run_argument = click.argument("run", type=PATH)
model_argument = click.argument("model", type=PATH)
other_store_argument = click.argument("store", type=PATH, required=False)
settings_option = click.option(
    "--set", "settings", multiple=True, callback=_settings, metavar="KEY=VALUE", help="Change the recipe."
)
