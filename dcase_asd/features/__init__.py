"""Waveforms to features, and their cache."""
