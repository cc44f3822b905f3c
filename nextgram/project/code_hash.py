"""Which code makes a stage's result: a hash of all that the stage imports.

The hash is of the syntax tree, so comments, docstrings and layout do not count.
"""

import ast
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

LIBRARY = Path(__file__).resolve().parent.parent
# These can stop a stage or slow it, but cannot change what it writes.
SHAPES_NO_BYTES = ("nextgram.runtime", "nextgram.project", "stages._run")
# This imports the sections of all stages. A stage reaches its own by other imports.
PARAMS_TREE = LIBRARY / "params.py"
NAMED_CLASS = re.compile(r"([\w.]+):\w+")  # as the registry of networks names them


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


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """The name of everything that may be a module which this one uses."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                base = [package.rsplit(".", level - 1)[0]] if level else []
                parent = ".".join([*base, module] if module else base)
                yield from (parent, *(f"{parent}.{alias.name}" for alias in names))
            case ast.Constant(value=str() as text) if named := NAMED_CLASS.fullmatch(text):
                yield named[1]


@cache
def _read(path: Path, package: str, _content: bytes) -> tuple[str, frozenset[str]]:
    """A file's syntax, and the modules that it may use."""
    tree = ast.parse(_content, path)
    return _spell(tree), frozenset(() if path == PARAMS_TREE else _imports(tree, package))


def _file_of(module: str, root: Path) -> Path | None:
    """The source of a module of the library or of the project. None for all others."""
    top = LIBRARY.parent if module.partition(".")[0] == "nextgram" else root
    stem = top.joinpath(*module.split("."))
    candidates = (stem / "__init__.py", stem.parent / f"{stem.name}.py")
    return next((path for path in candidates if path.is_file()), None)


def stage_code(stage: str, root: Path) -> dict[str, str]:
    """The syntax of each module that can shape a stage's outputs, and any templates beside them."""
    code: dict[str, str] = {}
    waiting = {f"stages.{stage}"}
    while waiting:
        module = waiting.pop()
        if module in code or module.startswith(SHAPES_NO_BYTES):
            continue
        if path := _file_of(module, root):
            parent = module.rpartition(".")[0]
            package = module if path.name == "__init__.py" else parent
            code[module], used = _read(path, package, path.read_bytes())
            waiting |= {*used, parent} - {""}  # a package's __init__.py runs too
            for template in path.parent.glob("templates/[!.]*"):
                code[f"{package}/{template.name}"] = template.read_text("utf-8")
    return code


def code_hash(stage: str, root: Path) -> str:
    """A hash that changes whenever the code that shapes a stage's outputs does."""
    return hashlib.sha256(ascii(sorted(stage_code(stage, root).items())).encode()).hexdigest()


def last_edit(root: Path) -> float:
    """The time at which any code of the library or of the stages was last written."""
    files = [*LIBRARY.rglob("*.py"), *LIBRARY.glob("*/templates/*"), *root.glob("stages/*.py")]
    return max(path.stat().st_mtime for path in files)
