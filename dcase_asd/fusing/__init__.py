"""Making a system from finished runs and from score files, without training or scoring again."""
