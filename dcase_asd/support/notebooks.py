"""Showing results in a notebook."""


def as_plain_text(html: str) -> str:
    """Jupyter would set whatever stands between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
