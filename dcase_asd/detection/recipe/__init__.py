"""Recipes: their schema, and loading them."""
