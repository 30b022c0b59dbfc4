"""Embeddings to scores, and scores to thresholds."""
