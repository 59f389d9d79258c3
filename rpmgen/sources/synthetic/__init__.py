"""Datasets that are drawn or coloured here."""
