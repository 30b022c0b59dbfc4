"""The stages that bring a run up to date: resolve, train, score and decide."""
