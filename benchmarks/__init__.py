"""Measurements, and the plain references that the fast code is timed against.

The tests check the fast code against the same references, so they import from here, and nothing here imports a test.
"""
