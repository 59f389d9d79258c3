"""What a store gives away to solvers that do not find the rule."""
