"""Laying out an old params.yaml so that `dvc exp run -S` on a list leaves it valid.

DVC's writer puts a comment or a blank line that follows a list in the wrong place, once the list
changes between empty and full. So a list's comments go above it, and a key comes straight after it.
"""

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.tokens import ScalarToken

LISTS = ("networks", "ngram.prune", "generate.prompts")


def _comment_starts(text: str) -> dict[int, int]:
    """The column at which a comment starts, by line. A # inside a value starts none."""
    masked = list(text)
    for token in YAML(typ="safe", pure=True).scan(text):
        if isinstance(token, ScalarToken):
            for index in range(token.start_mark.index, token.end_mark.index):
                masked[index] = text[index].replace("#", " ")
    lines = "".join(masked).split("\n")
    return {number: line.index("#") for number, line in enumerate(lines) if "#" in line}


def _entries(text: str, section: str) -> dict[str, tuple[Node, Node]]:
    """The key and the value of each entry of a section, or of the top level, with their places."""
    mapping = YAML(typ="safe", pure=True).compose(text)
    if section:
        mapping = {key.value: value for key, value in mapping.value}.get(section)
    if not isinstance(mapping, MappingNode) or mapping.flow_style:
        return {}
    return {key.value: (key, value) for key, value in mapping.value}


def _last_line(value: Node) -> int:
    if isinstance(value, SequenceNode) and not value.flow_style:
        return _last_line(value.value[-1])  # the list's own end lies beyond what follows it
    end = value.end_mark
    return end.line if end.column else end.line - 1


def _mend(text: str, dotted_key: str) -> str:
    """Move one list, with its comments above it, to just before the nearest key that suits."""
    section, _, name = dotted_key.rpartition(".")
    entries = _entries(text, section)
    if name not in entries or isinstance(entries[name][1], MappingNode):
        return text
    key, value = entries.pop(name)
    lines, comments = text.split("\n"), _comment_starts(text)
    own = range(key.start_mark.line, _last_line(value) + 1)
    siblings = [sibling.start_mark.line for sibling, _ in entries.values()]
    if not siblings or (own.stop in siblings and not comments.keys() & own):
        return text

    indent = " " * key.start_mark.column
    moved = [indent + lines[line][comments[line] :] for line in own if line in comments]
    for line in own:
        if line not in comments:
            moved.append(lines[line])
        elif code := lines[line][: comments[line]].rstrip():
            moved.append(code)
    start = own.start
    while lines[start - 1].lstrip().startswith("#") and start - 1 in comments:
        start -= 1
    moved = lines[start : own.start] + moved

    # A key with a comment above it does not suit: the list would come between the two.
    suited = [
        line for line in siblings if line - 1 in own or not lines[line - 1].strip().startswith("#")
    ]
    before = min(suited or siblings, key=lambda line: abs(line - own.stop))
    stop = own.stop
    if not lines[start - 1].strip() and not lines[stop].strip() and stop < len(lines) - 1:
        stop += 1  # one blank line is enough where the list stood
    mended = []
    for line, content in enumerate(lines):
        if line == before:
            mended += moved
        if line not in range(start, stop):
            mended.append(content)
    return "\n".join(mended)


def with_safe_lists(text: str) -> str:
    """The same values and comments. A file of a shape that this would change stays as it is."""
    mended = text.rstrip("\n") + "\n"
    try:
        for dotted_key in LISTS:
            mended = _mend(mended, dotted_key)
        same = YAML(typ="safe", pure=True).load(mended) == YAML(typ="safe", pure=True).load(text)
    except YAMLError:  # such as an alias that now stands before its anchor
        return text
    return mended if same else text
