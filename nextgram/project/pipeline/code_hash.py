"""Which code makes a stage's result: a hash of the syntax of all that the stage imports."""

import ast
import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nextgram.project.memo import remembered
from nextgram.project.pipeline import syntax
from nextgram.project.pipeline.library_link import LIBRARY
from nextgram.runtime import machine
from nextgram.runtime.parsing import PARSER_LOCK

# These can stop a stage or slow it, but cannot change what it writes.
SHAPES_NO_BYTES = (
    "nextgram.runtime",
    "nextgram.project.pipeline",
    "nextgram.project.texts",
    "stages._run",
)
# These import the sections of all stages. A stage reaches its own by other imports.
PARAMS_TREE = ("nextgram.params", "nextgram.recipe")
# This loads its public names only when they are asked for, so it counts only for code that asks.
PACKAGE = "nextgram"
NAMED_CLASS = re.compile(r"([\w.]+):\w+")  # as the registry of networks names them
TEMPLATES = "templates"


def _no_stage_runs(node: ast.AST) -> bool:
    """Whether this code is there for the type checker alone."""
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def _nodes_that_run(node: ast.AST) -> Iterator[ast.AST]:
    """A tree's nodes, less those that no stage runs."""
    yield node
    if not _no_stage_runs(node):
        for child in ast.iter_child_nodes(node):
            yield from _nodes_that_run(child)


def _imports(tree: ast.Module, module: str, package: str) -> Iterator[str]:
    """The name of everything that may be a module which this one uses."""
    for node in ast.walk(tree) if module == PACKAGE else _nodes_that_run(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=source, names=names, level=level):
                base = [package.rsplit(".", level - 1)[0]] if level else []
                parent = ".".join([*base, source] if source else base)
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
    uses: list[str]
    has_templates: bool


@cache
def _parse(module: str, path: Path, source: bytes) -> _Module:
    with PARSER_LOCK:
        tree = ast.parse(source, path)
    parent = module.rpartition(".")[0]
    package = module if path.name == "__init__.py" else parent
    uses = set() if module in PARAMS_TREE else set(_imports(tree, module, package))
    uses |= {parent} - {"", PACKAGE}  # its package's __init__ runs too
    named = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    digest = hashlib.sha256(syntax.canonical(tree).encode()).hexdigest()
    return _Module(digest, sorted(uses), TEMPLATES in named)


@cache
def _rules() -> bytes:
    """The code that decides what is found in a file."""
    return hashlib.sha256(Path(__file__).read_bytes() + Path(syntax.__file__).read_bytes()).digest()


def _remembered(module: str, path: Path, workspace: Path) -> _Module:
    """Parsing the library would be most of the check stage's time, so a file is parsed once."""
    source = path.read_bytes()
    key = _rules() + f"{module} {path.name} ".encode() + source
    return _Module(*remembered(workspace, key, lambda: _parse(module, path, source)))


def _read(module: str, root: Path) -> _Module | None:
    """None for a name that is not code of ours which can shape an output."""
    if module.startswith(SHAPES_NO_BYTES) or not (path := _file_of(module, root)):
        return None
    found = _remembered(module, path, root / machine.workspace())
    digest = hashlib.sha256(found.digest.encode())
    if found.has_templates:
        for template in sorted(path.parent.glob(f"{TEMPLATES}/[!.]*")):
            digest.update(template.read_bytes())
    return found._replace(digest=digest.hexdigest())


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
                waiting.update(module.uses)
        hashes[stage] = hashlib.sha256(repr(sorted(reached.items())).encode()).hexdigest()
    return hashes


def last_edit(root: Path) -> float:
    """The time at which any code of the library or of the stages was last written."""
    files = [*LIBRARY.rglob("*.py"), *LIBRARY.glob(f"*/{TEMPLATES}/*"), *root.glob("stages/*.py")]
    return max(path.stat().st_mtime for path in files)
