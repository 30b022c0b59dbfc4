import ast

from tests.helpers import ROOT

LAYERS = [
    *("support", "challenge", "data", "features", "networks", "monitoring", "detection", "workspace"),
    *("evaluation", "commands", "cli"),
]


def layer(name):
    return LAYERS.index(name) if name in LAYERS else -1


def test_imports_point_one_way():
    package = ROOT / "dcase_asd"
    assert {path.parent.name for path in package.glob("*/__init__.py")} == set(LAYERS)
    upwards = [
        (path.name, node.module)
        for path in package.rglob("*.py")
        if not path.name.startswith("__")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("dcase_asd.")
        if layer(node.module.split(".")[1]) > layer(path.relative_to(package).parts[0])
    ]
    assert upwards == []
