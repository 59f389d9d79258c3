"""Scores answers to a store's puzzles, whoever gave them. `rpmgen grade` and `daren eval` both end here."""
