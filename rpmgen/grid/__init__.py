"""Puzzles over a grid of factors."""
