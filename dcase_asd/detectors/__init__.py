"""A recipe at work: which models it needs, fitting them, and scoring clips with one."""
