"""Finding a built-in by its name, or a user's own as `MODULE:NAME`.

Only a module that the user names is ever imported:

- A name that a stored file holds must first pass `require_allowed`.
- The current folder is not on `sys.path`, where any library's optional import would find a file of that name. It is
  searched only for a module that the user named, and for what that module itself imports.
"""

import importlib
import inspect
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from rpmgen.errors import UserError, unknown

_WHERE = "with MODULE.py in the current folder or on PYTHONPATH"


class _CurrentFolderFinder:
    """The last entry of `sys.meta_path`, so it is asked only for modules that are not installed."""

    def __init__(self) -> None:
        self.named: dict[str, str] = {}
        """Each module that the user named, with the folder that was current at the time."""
        self._found: dict[str, str] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if path is not None:  # A submodule, which its package finds.
            return None
        folder = self.named.get(name) or self._found.get(_importing_package())
        spec = PathFinder.find_spec(name, [folder]) if folder else None
        if folder and spec:
            self._found[name] = folder
        return spec


_FINDER = _CurrentFolderFinder()


def _importing_package() -> str:
    """The top-level package whose code runs the import that is under way."""
    frame = inspect.currentframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        package = module.partition(".")[0]
        if module != __name__ and package not in ("importlib", "_frozen_importlib", "_frozen_importlib_external"):
            return package
        frame = frame.f_back
    return ""


def named_modules() -> dict[str, str]:
    """The modules that the user has named, each with its folder, for `make_findable` in another process."""
    return dict(_FINDER.named)


def make_findable(modules: Mapping[str, str]) -> None:
    """Let each of these top-level modules be imported from its folder, unless it is installed."""
    _FINDER.named.update(modules)
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
    importlib.invalidate_caches()


def allow(module: str) -> None:
    """Import a module that the user named, so that stored files may use it. This is `--allow MODULE`."""
    module = module.partition(":")[0]
    try:
        _import_named(module)
    except (ImportError, ValueError, TypeError) as error:
        raise UserError(f"Cannot import the module '{module}': {error}. Name it as MODULE, {_WHERE}.") from None


def _import_named(module: str) -> None:
    if module not in sys.modules:
        make_findable({module.partition(".")[0]: str(Path.cwd())})
        importlib.import_module(module)


def require_allowed(names: str | Iterable[str], origin: object) -> None:
    """Refuse any `MODULE:NAME` read from the file `origin` whose module this process has not imported.

    Names with no colon are built in, and pass.
    """
    names = [names] if isinstance(names, str) else names
    modules = {name.partition(":")[0] for name in names if ":" in name}
    missing = sorted(module for module in modules if module not in sys.modules)
    if missing:
        flags = " ".join(f"--allow {shlex.quote(module)}" for module in missing)
        raise UserError(
            f"{origin} needs code from outside this project: {', '.join(missing)}. Importing a module runs it. "
            f"If you trust it, pass {flags}; in Python, import it first."
        )


def look_up(kind: str, name: str, built_in: Mapping[str, Any], base: type | None = None) -> Any:
    """What `name` stands for. A user's own must be a subclass of `base`, where one is given."""
    if name in built_in:
        return built_in[name]
    if ":" not in name:
        raise unknown(kind, name, [*built_in, "MODULE:NAME"])
    try:
        _import_named(name.partition(":")[0])
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise UserError(f"Cannot load the {kind} '{name}': {error}. Write it as MODULE:NAME, {_WHERE}.") from None
    if base is not None and not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"The {kind} '{name}' must be a subclass of {base.__module__}.{base.__name__}.")
    return found
