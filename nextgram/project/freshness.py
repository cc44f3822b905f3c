"""Whether an answer is still the one that params.yaml and the text ask for."""

import json
from contextlib import suppress
from pathlib import Path

from nextgram.corpus.text import CleanText, TextSummary
from nextgram.project.run import COPIES, Run
from nextgram.runtime.errors import UserError
from nextgram.storage.disk import ArtifactError, content_hash, edit_mark, replacing
from nextgram.storage.layout import REPORTED_PARAMS, Corpus
from nextgram.storage.settings import Settings, flatten
from nextgram.storage.stamps import Lineage
from nextgram.tokens.tokenizer import Tokenizer


def remembered_hash(root: Path, source: Path) -> str:
    """A source's content hash. It is read again only after an edit, since it may be gigabytes."""
    memo = root / COPIES / "hashes" / edit_mark(source)
    if memo.exists():
        return memo.read_text("ascii")
    found = content_hash(source)
    with suppress(OSError), replacing(memo) as staged:  # a project may be read-only
        staged.write_text(found, "ascii")
    return found


def _changed_settings(built: Settings, wanted: Settings) -> list[str]:
    def shown(value: object) -> str:
        return f"{json.dumps(value, ensure_ascii=False):.60}"

    return [
        f"{key} was {shown(value)} and is now {shown(wanted[key])}"
        for key, value in built.items()
        if key in wanted and wanted[key] != value
    ]


def _cleaned(corpus: Corpus) -> tuple[TextSummary, Lineage] | None:
    """None where only the models are at hand, as after a `dvc pull` of those alone."""
    try:
        text = CleanText(corpus.text)
        return text.summary, text.lineage
    except UserError:
        return None


def _changed_source(run: Run, corpus: Corpus, summary: TextSummary) -> list[str]:
    name = run.params.corpora[corpus.name].source
    source = run.root / name
    if run.rev is not None or not summary.source_hash or not source.exists():
        return []
    if remembered_hash(run.root, source) != summary.source_hash:
        return [f"the text in {name} has changed"]
    return []


def _verdict(run: Run, changes: list[str]) -> str | None:
    """A past run that is out of step stopped early: what it left in place is another's answer."""
    if not changes:
        return None
    listed = "; ".join(changes)
    if run.rev is not None:
        raise ArtifactError(f"these artifacts are left over from an earlier run ({listed}).")
    return (
        f"Out of date: params.yaml or the text has changed since this was built ({listed}). "
        "Run `dvc repro` to bring it up to date."
    )


def staleness(run: Run, corpus: Corpus, tokenizer: Tokenizer | None, built: Settings) -> str | None:
    """What has changed since artifacts were made with the settings `built`, or None if nothing has.

    The settings of the text, and of the tokenizer if one is given, are looked at too.
    """
    try:
        wanted = run.params.settings()
    except UserError as fault:
        return f"This was built before params.yaml got a fault: {fault}"
    changes: list[str] = []
    if tokenizer:
        built = tokenizer.settings | built
    if cleaned := _cleaned(corpus):
        summary, lineage = cleaned
        built = summary.settings | built
        changes += _changed_source(run, corpus, summary)
        if tokenizer and lineage != tokenizer.lineage.with_tokenizer(None):
            changes.append("the cleaned text or its split is another")
    return _verdict(run, _changed_settings(built, wanted) + changes)


def reported_settings(run: Run) -> Settings | None:
    """The params that a run's report and metrics were made with. None if it has no record."""
    try:
        return flatten(json.loads(run.locate(REPORTED_PARAMS.as_posix()).read_bytes()))
    except UserError:
        return None


def report_staleness(run: Run) -> str | None:
    """What has changed since the report was made, or None if nothing has."""
    changes = _changed_settings(reported_settings(run) or {}, run.params.settings())
    for corpus in map(run.corpus, run.params.corpora):
        if run.rev is None and (cleaned := _cleaned(corpus)):
            changes += _changed_source(run, corpus, cleaned[0])
    return _verdict(run, changes)
