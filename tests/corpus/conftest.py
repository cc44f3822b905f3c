import contextlib
import itertools

import pandas as pd
import pytest

from nextgram.corpus.clean import clean
from nextgram.corpus.params import CleanParams, CorpusParams, SplitParams, as_settings
from nextgram.corpus.survey import survey
from nextgram.runtime.errors import Setting, UserError
from tests.support import Project


class Files:
    """Writes files, and reads them as `add` and the clean stage do, without a project."""

    def __init__(self, root):
        self.root, self.numbers = root, itertools.count()

    def write(self, contents):
        """Gives the one file, or the folder that the first name begins with."""
        here = Project(self.root / str(next(self.numbers)))
        for name, content in contents.items():
            here.write(name, content)
        (here.root / "scratch").mkdir()
        return here.root / next(iter(contents)).split("/")[0]

    def survey(self, contents, **given):
        source = self.write(contents)
        found = survey(source, source.name, as_settings(given), source.parent / "scratch")
        found.counts, found.openings = found.check(CleanParams())
        return found

    def clean(self, contents, valid=0.0, test=0.0, **settings):
        """The text table. Its summary is left in `summary`."""
        source = self.write(contents)
        corpus = CorpusParams.parse({"source": str(source), **settings}, "corpora.c")
        shares, out = SplitParams(valid=valid, test=test), source.parent / "c"
        self.summary = clean(source, corpus, CleanParams(), shares, out, source.parent / "scratch")
        return pd.read_parquet(out)

    def added(self, contents, **given):
        """The documents under the settings that `add` chooses."""
        return self.clean(contents, **self.survey(contents, **given).settings).text.tolist()


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("files"))


@contextlib.contextmanager
def refused(**advised):
    """A UserError whose remedy names these settings, each first with this value."""
    with pytest.raises(UserError) as caught:
        yield caught
    parts = [part for part in caught.value.remedy_parts if isinstance(part, Setting)]
    named = {part.key: part.value for part in reversed(parts)}
    assert advised.items() <= named.items(), caught.value
