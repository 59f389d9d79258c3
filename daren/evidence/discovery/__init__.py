"""Slot discovery: finds the factors in the training puzzles, and gives each panel a pseudo-label in each."""
