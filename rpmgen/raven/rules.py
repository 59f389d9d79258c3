"""RAVEN's rules, in the encoding of its `meta_matrix`, which generated and imported stores share.

A puzzle's `rules` has four rows for each component: on number or position, on type, on size and on colour. A row has a
1 in the column of its relation, and in that of each attribute that it governs.
"""

RELATIONS = ("constant", "progression", "arithmetic", "distribute-three")
ATTRIBUTES = ("number", "position", "type", "size", "colour")
CONSTANT, PROGRESSION, ARITHMETIC, DISTRIBUTE_THREE = range(len(RELATIONS))
NUMBER, POSITION, TYPE, SIZE, COLOUR = range(len(ATTRIBUTES))
META_COLUMNS = (*RELATIONS, *ATTRIBUTES)
RULES_PER_COMPONENT = 4
