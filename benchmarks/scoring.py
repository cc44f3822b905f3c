"""`make bench-scoring`: the rows of `make bench` that score text with the dictionary's 5-gram.

KenLM's model is built once, and stays in bench/ for the next run.
"""

import importlib.util
import json
import math
import re
import shutil
from pathlib import Path

from benchmarks import texts
from benchmarks.timing import print_table, race, row, run, workload
from nextgram.runtime.errors import UserError, explain_uncaught_errors, note

# Commands run in a project's folder, which lies beside this.
KENLM = texts.BENCH / "kenlm"
LMPLZ = "lmplz -o 5 -S 2G --vocab_pad 50257 -T . --text ../kenlm/ids.txt --arpa ../kenlm/model.arpa"


def kenlm_model(root: Path) -> bool:
    """Have KenLM estimate its own model from the project's ids. False if it is not installed."""
    if missing := [tool for tool in ("lmplz", "build_binary", "query") if not shutil.which(tool)]:
        note(f"Not on PATH: {', '.join(missing)}. Build KenLM to time it too; now ours run alone.")
        return False
    if not (KENLM / "model.binary").exists():
        note("Building KenLM's model")
        KENLM.mkdir(exist_ok=True)
        run(workload("write_peers_inputs ../kenlm"), root)
        run(LMPLZ, root)
        run("build_binary model.arpa model.part", KENLM)
        (KENLM / "model.part").rename(KENLM / "model.binary")
    return True


def _disagreement(what: str) -> UserError:
    return UserError(f"KenLM and nextgram disagree on {what}.", f"If {KENLM} is old, delete it.")


def _from_ids(root: Path, has_kenlm: bool, work: str, direction: str, file: str) -> str:
    commands = [workload(f"score {direction}")]
    if has_kenlm:
        commands.append(f"query -v summary ../kenlm/model.binary < ../kenlm/{file}")
    timings = race(root, commands)
    perplexities = [float(re.findall(r"\d+\.\d+", timing.output)[0]) for timing in timings]
    if not math.isclose(min(perplexities), max(perplexities), rel_tol=1e-4):
        raise _disagreement(f"the perplexity: {perplexities}")
    return row(work, "`query`", *timings)


def _check_rows(ours: Path, theirs: Path) -> None:
    with ours.open("rb") as our_lines, theirs.open("rb") as their_lines:
        for lines in zip(our_lines, their_lines, strict=True):
            our, their = map(json.loads, lines)
            same_score = math.isclose(our["log_prob"], their["log_prob"], rel_tol=1e-4)
            if not same_score or our["tokens"] != their["tokens"]:
                raise _disagreement(f"row {our['id']} of {ours} and {theirs}")


def _from_json_lines(root: Path, has_kenlm: bool) -> str:
    run(workload("write_json_lines ../gcide.txt rows.jsonl"), root)
    commands = ["python -m nextgram score rows.jsonl --per-document > ours.jsonl"]
    if has_kenlm and importlib.util.find_spec("kenlm"):
        commands.append("python -m benchmarks.kenlm_loop ../kenlm < rows.jsonl > theirs.jsonl")
    timings = race(root, commands)
    if len(timings) == 2:
        _check_rows(root / "ours.jsonl", root / "theirs.jsonl")
    return row("Scoring JSON Lines", "a loop of tiktoken and `kenlm`", *timings)


def rows(root: Path) -> list[str]:
    """The rows of the table, for a project whose n-gram tables are built."""
    has_kenlm = kenlm_model(root)
    return [
        _from_ids(root, has_kenlm, "Scoring ids, loading included", "forwards", "ids.txt"),
        _from_ids(root, has_kenlm, "The same ids backwards", "backwards", "backwards.txt"),
        _from_json_lines(root, has_kenlm),
    ]


def main() -> None:
    explain_uncaught_errors()
    root = texts.dictionary_project("line")
    run("dvc repro ngrams", root)
    print_table(rows(root))


if __name__ == "__main__":
    main()
