"""What a finished run has to show: samples, scores, and where the rest is."""

from pathlib import Path

from rich.console import RenderableType

from nextgram.report import results
from nextgram.storage.layout import METRICS, REPORT
from nextgram.cli.output import Answer, plain, shortened, table
from nextgram.project.run import Run
from nextgram.evaluation.ranking import rank

SAMPLE = 43  # characters, which fills a terminal of 80 columns


def summarise(run: Run, folder: Path) -> None:
    """`folder` is the project as the user's shell would name it."""
    view: list[RenderableType] = []
    for name in run.params["corpora"]:
        found = results.read_all(run.corpus(name))
        ranking, rows = rank(found["evaluate"]), []
        scores = {row["name"]: row for row in ranking["rows"]}
        for model, made in found["generate"]["models"].items():
            score, text = scores.get(model, {}), made["samples"][0][0]["text"]
            numbers = [
                format(score[k], f) if k in score else "-"
                for k, f in (("perplexity", ".1f"), ("bpb", ".3f"))
            ]
            rows.append([model, *numbers, shortened(text, SAMPLE)])
        view += [plain(f"\n{name}: {ranking['headline']}", "bold"), plain(ranking["detail"])]
        view.append(table(["model", ">perplexity", ">bits/byte", "sample"], rows))
    enter = f"cd {folder}; " if folder.name else ""
    view += [
        plain(f"\nReport     {folder / REPORT}"),
        plain(f"Scores     {folder / METRICS}"),
        plain(f"Artifacts  {folder / METRICS.parent / '<corpus>'}"),
        plain(f"Try        source .venv/bin/activate; {enter}nextgram --help"),
    ]
    Answer(None, view).print()
