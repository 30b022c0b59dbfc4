"""Audio on disk: finding it, checking it, reading it and generating it."""
