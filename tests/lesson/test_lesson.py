"""The lesson runs as it is, its solutions are right, and what it points to exists."""

import ast
import importlib
import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.books import REPO

LESSON = REPO / "lesson/lesson.ipynb"
CELLS = nbformat.read(LESSON, 4).cells
PROSE = "\n".join(cell.source for cell in CELLS if cell.cell_type == "markdown")
CODE = [cell for cell in CELLS if cell.cell_type == "code"]
STEPS = 9
WRONG = ["0.51, 0.5", "[50000], [50001]", "[1], [1, 1]", "1, [1]", "None, 1", "'a', 1"]


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", [])


def solved(exercise, answer):
    """An exercise's cell with the function of the solution below it."""
    (solution,) = re.findall(r"```python\n(.*?)```", answer.source, re.DOTALL)
    source = solution + exercise.source.partition("# your answer")[2]
    return nbformat.v4.new_code_cell(source, metadata={"tags": ["solved"]})


def said(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


@pytest.fixture(scope="module")
def ran(trained):
    """The cells after a run from the top, in which each exercise is followed by its solution."""
    notebook, cells = nbformat.read(LESSON, 4), []
    for place, cell in enumerate(notebook.cells):
        cells.append(cell)
        if tagged(cell, "exercise"):
            cells.append(solved(cell, notebook.cells[place + 1]))
        if tagged(cell, "settings"):
            cell.source += '\nWORD = "cat"'
    mistakes = "\n".join(f"check({arguments})" for arguments in WRONG)
    lacking = nbformat.v4.new_code_cell('show.neighbors(rnn, "zebra")')
    lacking.metadata.tags = ["raises-exception"]
    notebook.cells = [*cells, lacking, nbformat.v4.new_code_cell(mistakes)]
    importlib.import_module("matplotlib.font_manager")  # or a new machine remarks on its fonts
    before = trained.digests()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": trained.root}}).execute()
    assert trained.digests() == before
    return notebook.cells


@pytest.mark.slow
@pytest.mark.xdist_group("lesson")
class TestARun:
    def test_each_step_has_a_picture_an_exercise_and_its_source(self, ran):
        steps = [[]]
        for cell in ran:
            if cell.source.startswith("## "):
                steps.append([])
            steps[-1].append(cell)
        assert len(steps[1:-1]) == STEPS
        for step in steps[1:-1]:
            shown = [out.get("data", {}) for cell in step for out in cell.get("outputs", [])]
            assert any("nextgram" in each.get("text/html", "") for each in shown), step[0].source
            assert any(tagged(cell, "exercise") for cell in step)
            assert "](../nextgram/" in step[-1].source

    def test_only_a_right_answer_is_called_right(self, ran):
        for cell in ran:
            if tagged(cell, "exercise"):
                assert set(re.findall("Right|Not tried|Not yet", said(cell))) == {"Not tried"}
            if tagged(cell, "solved"):
                assert set(re.findall("Right|Not .*", said(cell))) == {"Right"}, said(cell)
        assert said(ran[-1]).count("Not yet") == len(WRONG)
        assert "50001" not in said(ran[-1])  # the answer is not given away

    def test_a_word_that_the_text_lacks_gets_one_message(self, ran):
        (error,) = ran[-2].outputs
        assert error.traceback == [error.evalue]
        assert "no embedding" in error.evalue

    def test_a_learner_meets_no_warning(self, ran):
        outputs = (output for cell in ran for output in cell.get("outputs", []))
        assert [output.text for output in outputs if output.get("name") == "stderr"] == []


def test_links_lead_to_files_that_define_what_is_named():
    for target in re.findall(r"\]\((.+?)\)", PROSE):
        assert (LESSON.parent / target).is_file(), target
    named = re.findall(r"`(\w+)` in \[.+?\]\((.+?)\)", PROSE)
    assert len(named) >= STEPS
    for name, target in named:
        tree = ast.parse((LESSON.parent / target).read_bytes())
        assert name in [getattr(node, "name", None) for node in tree.body], (name, target)


def test_it_uses_the_public_interface_alone():
    source = "\n".join(cell.source for cell in CODE)
    assert re.findall(r".*import.*nextgram.*|from nextgram.*", source) == [
        "from nextgram import load, show"
    ]
    assert not re.search(r"\.(_\w|inner\b)", source)


def test_it_is_stored_without_outputs():
    assert [cell.id for cell in CODE if cell.outputs or cell.execution_count] == []
