"""Turns published files of puzzles into stores. Each family describes its own files, with a `PublishedFormat`."""

from rpmgen.importers.convert import import_pgm, import_puzzles, import_raven

__all__ = ["import_pgm", "import_puzzles", "import_raven"]
