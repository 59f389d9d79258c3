"""`evidence` for PGM and RAVEN, where an attribute is the set of values that a panel shows."""
