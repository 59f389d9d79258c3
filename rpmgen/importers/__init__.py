"""Turns the published PGM and RAVEN files into stores."""

from rpmgen.importers.convert import import_pgm, import_raven

__all__ = ["import_pgm", "import_raven"]
