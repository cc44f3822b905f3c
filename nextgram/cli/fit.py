"""fit: a model of a text, with no project."""

import shlex
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from nextgram.api.fitting import fit
from nextgram.api.saving import check_free, is_arpa_name
from nextgram.cli import export
from nextgram.cli.output import Answer, plain
from nextgram.corpus.read import read
from nextgram.runtime.errors import Setting, UserError, note
from nextgram.storage.settings import Settings


def _arguments(assignments: list[str]) -> dict[str, Any]:
    """`-S n=5 -S windows.length=128` as the arguments of `nextgram.fit`."""
    arguments: dict[str, Any] = {}
    params: Settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        remedy = "Write it as n=5, tokenizer=word, windows.length=128 or 'prune=[0,0,1]'."
        if not equals or key in ("", "texts", "model", "params"):
            raise UserError(f"-S {assignment} is no setting.", remedy)
        try:
            value = YAML(typ="safe").load(text)
        except YAMLError:
            raise UserError(f"{text!r} is no value for {key}.", remedy) from None
        (params if "." in key or key == "networks" else arguments)[key] = value
    if isinstance(arguments.get("valid"), str):
        arguments["valid"] = read(arguments["valid"])
    return arguments | {"params": params}


def fit_file(path: str, out: Path, name: str, assignments: list[str], reading: Settings) -> Answer:
    """Read a text as `add` would, train one model on it, and save that."""
    if not is_arpa_name(out):  # before the work
        check_free(out)
    elif name != "ngram":
        raise UserError(f"ARPA holds n-gram models, and not the {name}.", "Give --out a folder.")
    elif out.exists():
        raise UserError(f"{out} already exists.", "Choose another name.")

    arguments, documents = _arguments(assignments), read(path, **reading)
    chosen = documents.settings.model_dump(exclude={"source"}, exclude_unset=True)
    options = (
        Setting(key, value).as_option() for key, value in chosen.items() if value is not None
    )
    note(f"Reading {path} with {' '.join(options) or 'the defaults'}.")
    model = fit(documents, name, **arguments)

    written = (export.arpa_answer if is_arpa_name(out) else export.folder_answer)(model, out)
    advice = plain(f"Try it: nextgram generate --model {shlex.quote(str(out))}")
    about = f"{path}, {model.tokenizer.name} tokens, {name} ({model.inner.summary})"
    return written._replace(view=[*written.view, advice], about=about)
