"""Figures for a run or a sweep.

1. `one_run` and `many_runs` say which figures apply, and gather what each needs.
2. `accuracy`, `reasoning`, `latents` and `sweeps` draw them, on `canvas`.
3. `files` saves them.
"""
