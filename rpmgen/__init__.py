"""Raven-style puzzles as sharded Zarr stores."""
