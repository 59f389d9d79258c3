"""Models that learn a representation and a reasoner from puzzle stores."""
