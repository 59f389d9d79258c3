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
# The extra that installs each optional package.
EXTRAS = {
    "numba": "metrics",
    "pyarrow": "parquet",
    **dict.fromkeys(["matplotlib", "safetensors", "tensorboard", "torch"], "train"),
}

store_argument = click.argument("store", type=PATH)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
workers_option = click.option("--workers", type=int, help="Local processes.  [default: one per core, up to 8]")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace what this command wrote at --out before.")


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


class _FlagFormatter(logging.Formatter):
    """Shows flags in a command's logs, as in its errors."""

    def __init__(self, context: click.Context) -> None:
        super().__init__()
        self._context = context

    def format(self, record: logging.LogRecord) -> str:
        return with_flags(super().format(record), _running(self._context))


def _running(context: click.Context) -> click.Command:
    """The subcommand that a group's context has started."""
    commands = context.command.commands if isinstance(context.command, click.Group) else {}
    return commands.get(context.invoked_subcommand or "", context.command)


class Commands(click.Group):
    """Turns every failure that a user can fix into one message."""

    def invoke(self, ctx: click.Context) -> Any:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_FlagFormatter(ctx))
        for package in ("rpmgen", "daren"):
            logger = logging.getLogger(package)
            logger.handlers = [handler]
            logger.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(with_flags(str(error), _running(ctx))) from None
        except ModuleNotFoundError as error:
            package = (error.name or "").partition(".")[0]
            if package not in EXTRAS:
                raise
            raise click.ClickException(
                f'This needs {package}. In the checkout, run: pip install ".[{EXTRAS[package]}]"'
            ) from None
        except MemoryError:
            raise click.ClickException("Out of memory. Ask for less, or close other programs.") from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(_explained(error)) from None


def _explained(error: OSError) -> str:
    # NumPy reports a write that a full disk cut short with no error number.
    is_cut_short = error.errno is None and re.fullmatch(r"\d+ requested and \d+ written", str(error))
    cause = "A file could not be written whole, so the disk is probably full" if is_cut_short else error.strerror
    place = f": {error.filename}" if error.filename else ""
    is_full = is_cut_short or error.errno in (errno.ENOSPC, errno.EDQUOT)
    advice = " Free some space and run the command again." if is_full else ""
    return f"{cause or error}{place}.{advice}"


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
