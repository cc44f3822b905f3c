"""A sweep's grid: from `ngram.n=2,3 windows.stride=16,64` to four checked sets of params."""

import itertools
import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from nextgram.models.neural.auto import require_least_memory
from nextgram.params import SECTIONS, Params, parse_params
from nextgram.project.layout import PARAMS
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import Settings, flatten, read_yaml, unknown_name

MOST_CELLS = 1000  # hours of work even without networks
ARGUMENT = re.compile(r"\+{0,2}(?P<key>[\w-]+(\.[\w-]+)*)=(?P<values>.*)", re.DOTALL | re.ASCII)
REMOVAL = re.compile(r"~[\w-]+(\.[\w-]+)*", re.ASCII)
HOW = (
    "Write values as params.yaml would, with commas between them: ngram.n=2,3 or "
    "'ngram.prune=[],[0,0,1]'. A text with a comma, a colon or a bracket needs double quotes: "
    """'generate.prompts=["Well, then"],["So"]'."""
)


@dataclass(frozen=True)
class Cell:
    """One combination of values."""

    settings: Settings  # those that tell it from the other cells
    overrides: list[str]  # all its changes, as `dvc exp run -S` takes them
    values: dict[str, Any]  # its params.yaml
    params: Params

    @property
    def label(self) -> str:
        """Such as `ngram.n=2 windows.stride=16`."""
        return _label(self.settings)

    @property
    def name(self) -> str:
        """Such as `n-2_stride-16`. It is safe for git, a shell and a file system."""
        short = Counter(key.rpartition(".")[2] for key in self.settings)
        parts = []
        for key, value in self.settings.items():
            word = key.rpartition(".")[2]
            words = re.findall(r"[A-Za-z0-9_]+(?:\.[0-9]+)?", shown(value)) or ["none"]
            parts.append(f"{word if short[word] == 1 else key}-{'-'.join(words)[:24]}")
        return "_".join(parts)[:100].strip(".-") or "sweep"


def shown(value: object) -> str:
    """A param's value as a user would write it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _label(settings: Settings) -> str:
    return " ".join(f"{key}={shown(value)}" for key, value in settings.items())


def _values(key: str, text: str) -> list[Any]:
    """The values are the items of one YAML list, so commas in brackets or quotes split nothing."""
    try:
        values = YAML(typ="safe", pure=True).load(f"[{text}]")
    except (YAMLError, ValueError):
        values = None
    if not values or not isinstance(values, list):
        raise UserError(f"{text!r} is no list of values for {key}.", HOW)
    return values


def _axes(arguments: Sequence[str]) -> dict[str, list[Any]]:
    """Each key's values, without repeats."""
    axes: dict[str, dict[str, Any]] = {}
    for argument in arguments:
        if not (found := ARGUMENT.fullmatch(argument)):
            raise UserError(f"{argument!r} is not of the form KEY=A,B.", HOW)
        for value in _values(found["key"], found["values"]):
            axes.setdefault(found["key"], {}).setdefault(repr(value), value)
    return {key: list(values.values()) for key, values in axes.items()}


def _for_dvc(value: object) -> str:
    """A value in the grammar of `-S`, which is Hydra's."""
    if isinstance(value, list):
        return f"[{','.join(map(_for_dvc, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_for_dvc(item)}' for key, item in value.items())}}}"
    if not isinstance(value, str):
        return shown(value)
    # Hydra would look up a ${name}. It halves only those backslashes that stand before a mark.
    value = re.sub(r"(\\*)(?=\$\{)", r"\1\1\\", value) if "${" in value else value
    value = re.sub(r'(\\*)"', r'\1\1\\"', value)
    return '"' + re.sub(r"(\\+)\Z", r"\1\1", value) + '"'


def _as_dvc_sets(root: Path, overrides: list[str]) -> dict[str, Any]:
    """The params.yaml that an experiment would get: DVC's own edit, made on a copy."""
    from dvc.exceptions import DvcException
    from dvc.utils.hydra import apply_overrides

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copyfile(root / PARAMS, Path(folder) / PARAMS))
        try:
            apply_overrides(copy, overrides)
        except (DvcException, ValueError) as error:
            reason = str(error.__cause__ or error).partition("\n")[0]
            raise UserError(f"DVC cannot set that: {reason}", HOW) from None
        return read_yaml(copy)


def _checked(values: dict[str, Any], settings: Settings) -> Params:
    """All that the check stage would refuse, and any value that DVC would garble."""
    params, arrived = parse_params(values), flatten(values)
    for key, value in flatten(settings).items():
        if arrived.get(key) != value:
            raise UserError(
                f"DVC would write {key} as {shown(arrived.get(key))}.",
                "Put that value in params.yaml, and sweep the others.",
            )
    require_least_memory(params.networks, params.tokenize, params.windows, params.embed)
    return params


def _lacking(key: str, params: Params) -> str | None:
    """The setting without which a key has no effect on a run's results, if `params` lack it."""
    section, tokenizer = key.partition(".")[0], params.tokenize.tokenizer
    if section not in ("corpora", "networks", *SECTIONS, *params.networks):
        return f"networks=[{section}]"
    if section in ("embed", "train", "mixture") and not params.networks:
        return "networks=[rnn]"
    if section == "vocab" and tokenizer not in ("word", "whitespace"):
        return "tokenize.tokenizer=word"
    if key == "tokenize.vocab_size" and tokenizer != "bpe":
        return "tokenize.tokenizer=bpe"
    if key == "ngram.k" and params.ngram.smoothing != "add_k":
        return "ngram.smoothing=add_k"
    return None


def _require_effect(varied: list[str], cells: list[Cell]) -> None:
    for key in varied:
        lacking = [_lacking(key, cell.params) for cell in cells]
        if all(lacking):
            raise UserError(
                f"{key} would change nothing in the scores, because no cell's models use it.",
                f"Sweep it with '{lacking[0]}', or leave it out.",
            )


def _require_present(key: str, values: Any) -> None:
    """Refuse to leave out what params.yaml does not have."""
    for name in key.split("."):
        names = list(map(str, values)) if isinstance(values, dict) else []
        if name not in names:
            remedy = unknown_name(name, names) if names else f"Leave ~{key} out of the command."
            raise UserError(f"params.yaml has no {key} to leave out.", remedy)
        values = values.get(name)


def read_grid(root: Path, arguments: Sequence[str]) -> list[Cell]:
    """Every combination of the values, checked. `~corpora.NAME` leaves a corpus out of all."""
    current = read_yaml(root / PARAMS)  # a fault in it is no cell's
    removals = list(dict.fromkeys(filter(REMOVAL.fullmatch, arguments)))
    for removal in removals:
        _require_present(removal.removeprefix("~"), current)
    axes = _axes([argument for argument in arguments if argument not in removals])
    combinations = list(itertools.islice(itertools.product(*axes.values()), MOST_CELLS + 1))
    if len(combinations) > MOST_CELLS:
        raise UserError(f"The grid has over {MOST_CELLS:,} cells.", "Sweep fewer keys at a time.")

    varied = [key for key, values in axes.items() if len(values) > 1] or list(axes)
    cells = []
    for values in combinations:
        settings = dict(zip(axes, values, strict=True))
        own = {key: settings[key] for key in varied}
        # With ++ a key need not be in params.yaml yet.
        overrides = [*removals, *(f"++{key}={_for_dvc(v)}" for key, v in settings.items())]
        try:
            edited = _as_dvc_sets(root, overrides)
            cells.append(Cell(own, overrides, edited, _checked(edited, settings)))
        except UserError as fault:
            where = " ".join([*removals, _label(settings)]).strip()
            raise UserError(f"With {where}: {fault.cause}", *fault.remedy_parts) from None
    _require_effect(varied, cells)
    # Values that only some of the cells use make the others alike.
    distinct: dict[str, Cell] = {}
    for cell in cells:
        used = {k: v for k, v in cell.params.settings().items() if not _lacking(k, cell.params)}
        distinct.setdefault(repr(used), cell)
    return list(distinct.values())
