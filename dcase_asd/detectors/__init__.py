"""Detectors and fusions: planning, fitting and scoring. Nothing here reads or writes a file."""
