"""The rules of docs/architecture.md that a tool can check."""

import ast

import pytest

from tests.books import REPO

LAYERS = [
    "escaping",
    "runtime",
    "storage",
    "corpus",
    "tokens",
    "tensors",
    "phrases",
    "models",
    "generation",
    "evaluation",
    "views",
    "params",
    "project",
    "api",
    "report",
    "explorer",
    "load",
    "show",
    "cli",
    "__main__",
]
SOURCES = {
    path.relative_to(REPO).as_posix(): ast.parse(path.read_bytes())
    for path in sorted((REPO / "nextgram").rglob("*.py"))
}
DOCUMENTED = {
    node.name
    for tree in SOURCES.values()
    for node in ast.walk(tree)
    if isinstance(node, ast.FunctionDef) and ast.get_docstring(node)
}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_import_runs_back_up():
    upward = [
        (path, module)
        for path, tree in SOURCES.items()
        for module in imported(tree)
        if module.startswith("nextgram.")
        and LAYERS.index(module.split(".")[1])
        > LAYERS.index(path.split("/")[1].removesuffix(".py"))
    ]
    assert upward == []


def test_a_package_imports_nothing():
    assert [
        p for p, tree in SOURCES.items() if p.endswith("__init__.py") and any(imported(tree))
    ] == []


def test_every_user_error_has_a_cause_and_a_remedy():
    without_remedy = [
        f"{path}:{node.lineno}"
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) == "UserError"
        and len(node.args) < 2
        and not any(isinstance(argument, ast.Starred) for argument in node.args)
    ]
    assert without_remedy == []


@pytest.mark.parametrize("path", SOURCES)
def test_public_definitions_have_docstrings(path):
    """A method that overrides another may rely on that one's."""
    tree = SOURCES[path]
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    methods = [
        node
        for each in classes
        if not each.name.startswith("_")
        for node in each.body
        if isinstance(node, ast.FunctionDef) and not (each.bases and node.name in DOCUMENTED)
    ]
    public = [node for node in [*classes, *functions, *methods] if not node.name.startswith("_")]
    assert ast.get_docstring(tree)
    assert [node.name for node in public if not ast.get_docstring(node)] == []
