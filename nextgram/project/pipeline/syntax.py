"""What of a module's source can shape a result: its syntax tree, without the text of messages.

Comments, docstrings and layout are not in it either.
"""

import ast
from collections.abc import Iterator

# Their arguments reach the user alone. So do those of whatever is raised, or is named *Error.
MESSAGE_CALLS = ("note", "progress", "require_memory", "unknown_name")
MESSAGE_KEYWORDS = ("description", "remedy")


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _takes_messages(call: ast.Call) -> bool:
    name = ast.unparse(call.func).rpartition(".")[2]
    return name in MESSAGE_CALLS or name.endswith("Error")


def _wording(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of an expression that only put a message together."""
    match node:
        case ast.JoinedStr(values=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts):
            pass
        case ast.BinOp(left=left, right=right) | ast.IfExp(body=left, orelse=right):
            parts = [left, right]
        case ast.FormattedValue(value=value, format_spec=spec):
            parts = [value, spec] if spec else [value]
        case ast.GeneratorExp(elt=value) | ast.ListComp(elt=value) | ast.Starred(value=value):
            parts = [value]
        case ast.Call(func=ast.Attribute(value=glue, attr="join"), args=args) if _is_text(glue):
            parts = [glue, *args]
        case ast.Name() | ast.Constant():
            parts = []
        case ast.Attribute(value=value):
            parts = [value]
        case ast.Call(func=ast.Name() as function):  # its arguments may do more than word it
            yield function
            return
        case _:
            return
    yield node
    for part in parts:
        yield from _wording(part)


def _stated_messages(tree: ast.Module) -> Iterator[ast.AST]:
    """The expressions that are handed to an error, to a note or to a description."""
    for node in ast.walk(tree):
        match node:
            case ast.Raise(exc=ast.Call(func=ast.Name(), args=args)):
                yield from args
            case ast.Call(args=args) if _takes_messages(node):
                yield from args
            case ast.keyword(arg=name, value=value) if name in MESSAGE_KEYWORDS:
                yield value
            case ast.ClassDef(name=name) if name.endswith("Error"):
                yield from filter(_is_text, ast.walk(node))


def _definitions(scope: ast.Module | ast.FunctionDef) -> Iterator[tuple[str, ast.AST]]:
    """Each name that no code outside the scope reads, with an expression that it stands for."""
    is_module = isinstance(scope, ast.Module)
    for node in scope.body if is_module else ast.walk(scope):
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AugAssign(target=ast.Name(id=name), value=value)
            ) if not is_module or name.startswith("_"):
                yield name, value
            case ast.FunctionDef(name=name) if is_module and name.startswith("_"):
                returns = (each for each in ast.walk(node) if isinstance(each, ast.Return))
                yield from ((name, each.value) for each in returns if each.value)


def _message_nodes(tree: ast.Module) -> set[ast.AST]:
    """All wording, also that of a variable or a private function which only messages use."""
    found = {node for message in _stated_messages(tree) for node in _wording(message)}
    candidates = []
    scopes = [node for node in ast.walk(tree) if isinstance(node, ast.Module | ast.FunctionDef)]
    for scope in scopes:
        nodes = list(ast.walk(scope))
        if scope is not tree and any(isinstance(each, ast.Global | ast.Nonlocal) for each in nodes):
            continue
        reads = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
        for name, value in _definitions(scope):
            if uses := {node for node in reads if node.id == name}:
                candidates.append((uses, set(_wording(value))))
    while more := {node for uses, own in candidates if uses <= found for node in own} - found:
        found |= more
    return found


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def canonical(tree: ast.Module) -> str:
    """A module as text. Unlike `ast.dump`, it is the same in every version of Python."""
    messages = _message_nodes(tree)

    def text(node: object) -> str:
        if isinstance(node, list):
            return " ".join(filter(None, (text(each) for each in node if not _is_docstring(each))))
        if not isinstance(node, ast.AST):
            return ascii(node)
        if node in messages:  # what it calls or tests stays, since that may do other work too
            parts = ast.iter_child_nodes(node)
            return text([each for each in parts if isinstance(each, ast.expr | ast.comprehension)])
        if isinstance(node, ast.Call) and node.func in messages:
            return f"{ast.unparse(node.func)}({text(node.args)},{text(node.keywords)})"
        fields = ((key, text(value)) for key, value in ast.iter_fields(node) if value is not None)
        return f"{type(node).__name__}({','.join(f'{k}={each}' for k, each in fields if each)})"

    return text(tree)
