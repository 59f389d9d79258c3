"""RAVEN: a generator of RAVEN-style puzzles, and the files of the published datasets."""
