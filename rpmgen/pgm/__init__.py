"""PGM and PGM-style puzzles: shapes and lines under one to four (relation, object, attribute) triples.

| Job | Start at | It uses |
|---|---|---|
| Sampling puzzles as scenes | `sampler` | `structures`, `choices`, `rows`, `distractors`, `splits`, `dealing` |
| Scenes to pixels | `render` | `outlines`, `coverage` |
| Published files to scenes | `published` | `reading` |
| Checking a store | `family` if built, `imported` if not | `solver`, `symbolic` |
"""
