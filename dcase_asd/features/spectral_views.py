"""Placeholder until experiments settle the views."""
