"""Typer commands and Rich rendering. No logic; heavy imports stay inside the commands so that help is quick."""
