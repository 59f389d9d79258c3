"""One step, one loop, and the stages that it runs."""
