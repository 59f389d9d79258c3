"""Figures for a run or a sweep."""
