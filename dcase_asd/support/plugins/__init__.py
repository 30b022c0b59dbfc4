"""A user's own code: running it, and telling when it has changed."""
