"""Disentanglement metrics, as disentanglement_lib defines them. NumPy in, numbers out.

Shapes: N rows, D latents, K factors. Matrices are (D, K).
"""

from daren.metrics.codes_file import read_codes
from daren.metrics.information import mutual_information
from daren.metrics.scores import ALL, Scores
from daren.metrics.scoring import score_codes, score_dataset, score_representation

__all__ = ["ALL", "Scores", "mutual_information", "read_codes", "score_codes", "score_dataset", "score_representation"]
