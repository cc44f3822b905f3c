"""`make lesson-outputs`: run the lesson, and store it with its outputs for those who only read."""

import nbformat
from nbclient import NotebookClient

from tests.books import REPO

LESSON = REPO / "lesson/lesson.ipynb"


def execute(notebook, folder):
    resources = {"metadata": {"path": folder}}
    NotebookClient(notebook, timeout=150, record_timing=False, resources=resources).execute()


def main():
    notebook = nbformat.read(LESSON, 4)
    execute(notebook, LESSON.parent)
    for cell in notebook.cells:
        if cell.cell_type == "code":  # progress and a picture's repr are of no use to a reader
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
            for output in cell.outputs:
                if "text/html" in output.get("data", {}):
                    output.data["text/plain"] = "<a picture>"
    nbformat.write(notebook, LESSON)


if __name__ == "__main__":
    main()
