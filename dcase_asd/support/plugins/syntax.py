"""Python source without what cannot change a result: comments, docstrings, layout and line ends."""

import ast
from functools import lru_cache

from dcase_asd.support.files import digest, fingerprint


@lru_cache(maxsize=1024)
def parsed(text: bytes | str) -> ast.Module | None:
    """None if it is not Python. Running it will tell the user why."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


@lru_cache(maxsize=1024)
def source_digest(text: bytes) -> str:
    tree = parsed(text)
    return tree_digest(tree) if tree else digest(text)


@lru_cache(maxsize=1024)
def tree_digest(tree: ast.AST) -> str:
    return fingerprint(_plain(tree))


def _plain(node: object) -> object:
    """Unlike `ast.dump`, it is the same in every release of Python, as it leaves out the fields that are empty."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f-string", *(part for part in map(_plain, node.values) if part != ascii(""))]
    if isinstance(node, ast.AST):
        fields = {name: _plain(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_docstring(item)]
    return node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
