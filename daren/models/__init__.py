"""Networks, and the models that join them into something that a recipe can train."""
