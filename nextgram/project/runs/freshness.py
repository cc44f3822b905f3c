"""Whether an answer is still the one that params.yaml and the text ask for."""

import json
from pathlib import Path
from typing import Any

from nextgram.corpus.text import TextSummary
from nextgram.project.runs.run import Run
from nextgram.project.texts.originals import new_snapshot_command, remembered_hash
from nextgram.runtime.errors import UserError
from nextgram.storage.disk import ArtifactError
from nextgram.storage.layout import REPORTED_PARAMS, REPORTED_SOURCES, Corpus
from nextgram.storage.settings import Settings, flatten
from nextgram.tokens.tokenizer import Tokenizer


def _changed_settings(built: Settings, wanted: Settings) -> list[str]:
    def shown(value: object) -> str:
        return f"{json.dumps(value, ensure_ascii=False):.60}"

    return [
        f"{key} was {shown(value)} and is now {shown(wanted[key])}"
        for key, value in built.items()
        if key in wanted and wanted[key] != value
    ]


def _changed_source(run: Run, name: str, cleaned_from: str | None) -> list[str]:
    """Whether a corpus's source is no longer the one with that hash. A past run's always is."""
    source = run.params.corpora[name].source
    at_hand = run.rev is None and (run.root / source).exists()
    if at_hand and cleaned_from and remembered_hash(run.root, run.root / source) != cleaned_from:
        return [f"the text in {source} has changed"]
    return []


def _refuse_leftovers(changes: list[str]) -> None:
    """A past run that is out of step stopped early: what it left in place is another's answer."""
    if changes:
        listed = "; ".join(changes)
        raise ArtifactError(f"these artifacts are left over from an earlier run ({listed}).")


def _out_of_date(root: Path, corpora: list[str], changes: list[str]) -> str | None:
    """What to tell of the workspace: all that has changed, and the command that catches up."""
    commands = []
    for name in corpora:
        if command := new_snapshot_command(root, name):
            changes = [*changes, f"your own file of {name} differs from the project's snapshot"]
            commands.append(command)
    if not changes:
        return None
    return (
        "Out of date: params.yaml or the text has changed since this was built "
        f"({'; '.join(changes)}). Run `{' && '.join([*commands, 'dvc repro'])}` to bring it up to "
        "date."
    )


def staleness(
    run: Run, corpus: Corpus, origin: Tokenizer | TextSummary, built: Settings
) -> str | None:
    """What has changed since artifacts were made with the settings `built`, or None if nothing has.

    Their `origin` knows the source and the settings of all the stages up to itself.
    """
    try:
        wanted = run.params.settings()
    except UserError as fault:
        return f"This was built before params.yaml got a fault: {fault}"
    changes = _changed_settings(origin.settings | built, wanted)
    changes += _changed_source(run, corpus.name, origin.source_hash)
    if run.rev is not None:
        _refuse_leftovers(changes)
        return None
    return _out_of_date(run.root, [corpus.name], changes)


def _report_record(run: Run, path: Path) -> dict[str, Any]:
    """What a report says that it was made from. Those of release 0.1.0 say nothing."""
    try:
        return json.loads(run.locate(path.as_posix()).read_bytes())
    except UserError:
        return {}


def report_staleness(run: Run) -> str | None:
    """What has changed since the report was made, or None if nothing has."""
    reported = flatten(_report_record(run, REPORTED_PARAMS))
    changes = _changed_settings(reported, run.params.settings())
    if sources := _report_record(run, REPORTED_SOURCES):
        if list(sources) != list(run.params.corpora):
            changes.append(f"its corpora are {', '.join(sources)}")
        for name in sources.keys() & run.params.corpora.keys():
            changes += _changed_source(run, name, sources[name])
    if run.rev is not None:
        _refuse_leftovers(changes)
        return None
    return _out_of_date(run.root, list(run.params.corpora), changes)
