"""The `evidence` model: discrete slots, and a reasoner that sums over the rule exactly."""
