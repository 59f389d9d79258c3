"""A store's puzzles as ordinary files, for people and for other code."""

from rpmgen.export.formats import export_raven, export_store

__all__ = ["export_raven", "export_store"]
