"""What both commands share: one-message failures, logs on stderr and common options."""

import errno
import json
import logging
import re
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from rpmgen.errors import UserError
from rpmgen.plugins import allow

QUOTES = "'\""
PATH = click.Path(path_type=Path)
TRAINING_PACKAGES = {"numba", "torch", "safetensors", "matplotlib", "tensorboard"}

store_argument = click.argument("store", type=PATH)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
workers_option = click.option("--workers", type=int, help="Local processes.  [default: one per core, up to 8]")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace what is already at --out.")


def _import_allowed(context: click.Context, _option: click.Parameter, modules: tuple[str, ...]) -> None:
    if not context.resilient_parsing:  # Shell completion parses the line too.
        for module in modules:
            allow(module)


allow_option = click.option(
    "--allow",
    metavar="MODULE",
    multiple=True,
    expose_value=False,
    callback=_import_allowed,
    help="Import this module, which a stored file names. Repeatable.",
)


def with_flags(message: str, command: click.Command) -> str:
    """Shows the Python arguments in a message as the command's own: `choice_count=` becomes --choice-count."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        dashed = "--" + name.replace("_", "-")
        for parameter in command.params:
            if parameter.name != name and dashed not in parameter.opts:
                continue
            if not isinstance(parameter, click.Option):
                return parameter.human_readable_name
            if parameter.is_flag:
                negative = parameter.secondary_opts if value == "False" else []
                return (negative or parameter.opts)[0]
            return f"{parameter.opts[0]} {value.strip(QUOTES)}".strip()
        return match[0]

    return re.sub(r"`([a-z_]+)=([^`]*)`", flag, message)


class Commands(click.Group):
    """Turns every failure that a user can fix into one message."""

    def invoke(self, ctx: click.Context) -> Any:
        for package in ("rpmgen", "daren"):
            logger = logging.getLogger(package)
            logger.handlers = [logging.StreamHandler(sys.stderr)]
            logger.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except UserError as error:
            command = self.get_command(ctx, ctx.invoked_subcommand or "") or self
            raise click.ClickException(with_flags(str(error), command)) from None
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in TRAINING_PACKAGES:
                raise
            raise click.ClickException(
                f'This needs {error.name}. In the checkout, run: pip install ".[train]"'
            ) from None
        except MemoryError:
            raise click.ClickException("Out of memory. Ask for less, or close other programs.") from None
        except BrokenPipeError:
            raise
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = " Free some space and run the command again; finished work is kept." if full else ""
            place = f": {error.filename}" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{place}.{advice}") from None


def command_group(description: str, commands: list[click.Command]) -> click.Group:
    settings = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100}
    group = Commands(commands=commands, help=description, context_settings=settings)
    return click.version_option(package_name="rpmgen")(group)


def stacked(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several option decorators as one."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def print_json(value: object) -> None:
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def comma_list(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(part.strip() for part in text.split(",") if part.strip())


def number_list(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    words = comma_list(context, option, text)
    return None if words is None else tuple(click.INT(word, option, context) for word in words)
