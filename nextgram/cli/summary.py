"""What a finished run has to show: samples, scores, and where the rest is."""

from pathlib import Path

from rich.console import RenderableType

from nextgram.cli.output import Answer, plain, table
from nextgram.evaluation.ranking import rank
from nextgram.evaluation.scores import Scores
from nextgram.project.layout import METRICS, REPORT
from nextgram.project.runs.run import Run
from nextgram.report.findings import Findings
from nextgram.views.leaks import leak_warning
from nextgram.views.text import figure, shortened

SAMPLE = 120  # characters


def _corpus_summary(name: str, found: Findings, deduplicated: bool) -> list[RenderableType]:
    ranking, rows = rank(found.evaluation.splits), []
    for model, shown in found.showcase.models.items():
        scores, sample = ranking.rows.get(model, Scores()), shown.samples[0][0]
        perplexity = figure(scores.perplexity) if scores.perplexity else "-"
        bits = figure(scores.bpb, 3) if scores.bpb else "-"
        rows.append([model, perplexity, bits, shortened(sample.text, SAMPLE)])
    if sample.author:
        rows.append(["the author", "", "", shortened(sample.prompt + sample.author, SAMPLE)])
    leak = leak_warning(found.statistics.overlap, deduplicated)
    return [
        plain(f"\n{name}: {ranking.headline}", "bold"),
        plain(ranking.detail),
        table(["model", ">perplexity", ">bits/byte", "sample"], rows),
        *([plain(leak, "yellow")] if leak else []),
        *(plain(note, "dim") for note in found.evaluation.notes),
    ]


def summarise(run: Run, folder: Path) -> None:
    """`folder` is the project as the user's shell would name it."""
    view: list[RenderableType] = []
    for name in run.params.corpora:
        view += _corpus_summary(name, Findings.read(run.corpus(name)), run.params.clean.dedupe)
    enter = f"cd {folder}; " if folder.name else ""
    view += [
        plain(f"\nReport     {folder / REPORT}"),
        plain(f"Scores     {folder / METRICS}"),
        plain(f"Artifacts  {folder / METRICS.parent / '<corpus>'}"),
        plain(f"Commands   source .venv/bin/activate; {enter}nextgram --help"),
        plain("\nNow type a sentence of your own, and watch it go through each step:"),
        plain(f"  source .venv/bin/activate; {enter}nextgram explore", "bold"),
    ]
    Answer(None, view).print()
