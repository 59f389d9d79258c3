"""The `rpmgen` command."""

import click

from ..common import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="rpmgen")
def main() -> None:
    """TODO"""
