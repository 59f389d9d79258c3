"""Tables over evaluated runs and graded answers, from a sweep or not."""
