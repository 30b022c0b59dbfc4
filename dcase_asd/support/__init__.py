"""Helpers that know nothing of sound or of the challenge."""
