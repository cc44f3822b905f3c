"""Write the metrics file and the HTML report, for the corpora that params.yaml lists."""

from stages._run import begin

from nextgram.storage import artifact
from nextgram.report import results
from nextgram.runtime.errors import note
from nextgram.storage.layout import METRICS, REPORT, Corpus
from nextgram.evaluation.metrics import corpus_metrics
from nextgram.report.page import render


def main() -> None:
    params, _ = begin()
    found = {name: results.read_all(Corpus(name)) for name in params["corpora"]}
    artifact.write_json(METRICS, {name: corpus_metrics(each) for name, each in found.items()})
    artifact.write_text(REPORT, render(found, params))
    note(f"Open {REPORT} in a browser.")


if __name__ == "__main__":
    main()
