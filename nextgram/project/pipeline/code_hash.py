"""Which code makes a stage's result: a hash of all that the stage imports.

The hash is of the syntax tree, so comments, docstrings and layout do not count.
"""

import ast
import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

LIBRARY = Path(__file__).resolve().parents[2]
# These can stop a stage or slow it, but cannot change what it writes.
SHAPES_NO_BYTES = ("nextgram.runtime", "nextgram.project", "stages._run")
# These import the sections of all stages. A stage reaches its own by other imports.
PARAMS_TREE = ("nextgram.params", "nextgram.recipe")
NAMED_CLASS = re.compile(r"([\w.]+):\w+")  # as the registry of networks names them
TEMPLATES = "templates"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _spell(node: object) -> str:
    """A syntax tree as text. Unlike `ast.dump`, it is the same in every version of Python."""
    if isinstance(node, list):
        return " ".join(_spell(each) for each in node if not _is_docstring(each))
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = ((name, _spell(value)) for name, value in ast.iter_fields(node) if value is not None)
    return f"{type(node).__name__}({','.join(f'{k}={text}' for k, text in fields if text)})"


def _no_stage_runs(node: ast.AST) -> bool:
    """Whether this code is there for the type checker, or for a notebook, alone."""
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "TYPE_CHECKING"
    return isinstance(node, ast.FunctionDef) and node.name == "_repr_html_"


def _nodes_that_run(node: ast.AST) -> Iterator[ast.AST]:
    """A tree's nodes, less those that no stage runs."""
    yield node
    if not _no_stage_runs(node):
        for child in ast.iter_child_nodes(node):
            yield from _nodes_that_run(child)


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """The name of everything that may be a module which this one uses."""
    for node in _nodes_that_run(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                base = [package.rsplit(".", level - 1)[0]] if level else []
                parent = ".".join([*base, module] if module else base)
                yield from (parent, *(f"{parent}.{alias.name}" for alias in names))
            case ast.Constant(value=str() as text) if named := NAMED_CLASS.fullmatch(text):
                yield named[1]


def _file_of(module: str, root: Path) -> Path | None:
    """The source of a module of the library or of the project. None for all others."""
    top = LIBRARY.parent if module.partition(".")[0] == "nextgram" else root
    stem = top.joinpath(*module.split("."))
    candidates = (stem / "__init__.py", stem.parent / f"{stem.name}.py")
    return next((path for path in candidates if path.is_file()), None)


class _Module(NamedTuple):
    digest: str  # of its syntax, and of the templates beside it if it names their folder
    uses: set[str]


def _read(module: str, root: Path) -> _Module | None:
    """None for a name that is not code of ours which can shape an output."""
    path = _file_of(module, root)
    if path is None or module.startswith(SHAPES_NO_BYTES):
        return None
    tree, parent = ast.parse(path.read_bytes(), path), module.rpartition(".")[0]
    digest = hashlib.sha256(_spell(tree).encode())
    if any(isinstance(node, ast.Constant) and node.value == TEMPLATES for node in ast.walk(tree)):
        for template in sorted(path.parent.glob(f"{TEMPLATES}/[!.]*")):
            digest.update(template.read_bytes())
    package = module if path.name == "__init__.py" else parent
    uses = set() if module in PARAMS_TREE else set(_imports(tree, package))
    return _Module(digest.hexdigest(), {*uses, parent} - {""})  # its package's __init__ runs too


def code_hashes(stages: Iterable[str], root: Path) -> dict[str, str]:
    """For each stage, a hash that changes whenever the code that shapes its outputs does."""
    modules: dict[str, _Module | None] = {}
    hashes = {}
    for stage in stages:
        reached: dict[str, str] = {}
        waiting = {f"stages.{stage}"}
        while waiting:
            name = waiting.pop()
            if name not in modules:
                modules[name] = _read(name, root)
            if name not in reached and (module := modules[name]):
                reached[name] = module.digest
                waiting |= module.uses
        hashes[stage] = hashlib.sha256(repr(sorted(reached.items())).encode()).hexdigest()
    return hashes


def last_edit(root: Path) -> float:
    """The time at which any code of the library or of the stages was last written."""
    files = [*LIBRARY.rglob("*.py"), *LIBRARY.glob(f"*/{TEMPLATES}/*"), *root.glob("stages/*.py")]
    return max(path.stat().st_mtime for path in files)
