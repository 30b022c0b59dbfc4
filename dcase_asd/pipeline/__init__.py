"""The way from a recipe to its decisions: resolve, train, score and decide, each in its own module."""
