"""PGM-style puzzles: shapes and lines under one to four (relation, object, attribute) triples."""
