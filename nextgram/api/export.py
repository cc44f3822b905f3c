"""Writing a model as a folder that opens anywhere, and saying what that folder gives away."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextgram.api.manifest import PUBLISHED, WORD_JOINS, Manifest, paths_in, write_manifest
from nextgram.api.text_model import TextModel
from nextgram.corpus.download import sha256
from nextgram.generation.generated_text import joins_for
from nextgram.generation.params import Sampling
from nextgram.models.catalog import Models
from nextgram.models.mixture import Mixture
from nextgram.models.neural.params import PretrainedParams
from nextgram.models.ngram.query import NgramModel
from nextgram.runtime.errors import UserError
from nextgram.runtime.version import VERSION
from nextgram.storage.disk import write_text
from nextgram.storage.layout import Corpus
from nextgram.storage.stamps import Stamp, write_json
from nextgram.tokens.tokenizer import Tokenizer

README = """\
# The {model} model of {corpus}

A language model that nextgram {version} exported.

- Model: {model} ({summary})
- Tokenizer: {tokenizer}, with {size:,} ids

nextgram is not on PyPI, so do not install it by its bare name. Get a checkout or a wheel of it, and
run `pip install path/to/it`. Then:

```python
from nextgram import load

model = load.exported("path/to/this/folder")
print(model.generate(""))
print(model.score(["A text to score."]))
```

## What it reveals of the training text

{reveals}
"""


def _tokenizer_reveals(tokenizer: Tokenizer) -> Iterator[str]:
    if tokenizer.unknown is not None:
        yield f"The vocabulary lists {tokenizer.eot:,} of its words, names and numbers among them."
    elif tokenizer.name == "bpe":
        yield "The vocabulary lists its frequent words and pieces of words."


def _ngrams_reveal(model: NgramModel) -> str:
    if model.n == 1:
        return "The n-gram table says how often it has each token."
    runs = "the frequent runs" if any(model.facts.prune) else "every run"
    return (
        f"The n-gram tables hold {runs} of up to {model.n} tokens in it, with counts. Whole "
        "passages can be pieced together from them, so share this only as you would the text."
    )


def _network_reveals(models: Models, name: str) -> str:
    params = models.config(name).chosen(name)
    if not isinstance(params, PretrainedParams):
        return f"The {name} lists which tokens it has, and may have learned passages by heart."
    if params.steps:
        return f"The {name} was fine-tuned on it, and may have learned passages by heart."
    return f"The {name} has its published weights, and has learned nothing from it."


def _copy(source: Path, target: Path) -> None:
    """Copy bytes alone: DVC may hold a file as a link, or read-only."""
    if source.is_dir():
        for path in source.glob("[!.]*"):
            _copy(path, target / path.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _copy_network(models: Models, name: str, target: Corpus) -> None:
    weights, config = "weights.safetensors", models.config(name)
    _copy(models.corpus.model(name, weights), target.model(name, weights))
    if isinstance(params := config.chosen(name), PretrainedParams):
        from nextgram.models.neural.pretrained import WEIGHTS, model_file

        for file in (WEIGHTS, "config.json"):
            _copy(model_file(params, file), target.model(name, PUBLISHED) / file)
        if (source := Path(params.model)).is_absolute():  # a path on this machine stays here
            update = {
                "params": config.params | {"model": source.name},
                "inputs": config.inputs | {f"{name}.model": source.name},
            }
            config = config.model_copy(update=update)
    stamp = Stamp("network", models.tokenizer.lineage)
    write_json(target.model(name, "config.json"), stamp.header(config))


def _fill(folder: Path, models: Models, model: TextModel) -> Manifest:
    """Write the model's files, and nothing else of the corpus."""
    source, target = models.corpus, paths_in(folder)
    _copy(source.tokenizer, target.tokenizer)
    reveals = list(_tokenizer_reveals(model.tokenizer))

    parts = [model.name]
    if isinstance(model.inner, Mixture):
        _copy(source.mixture, target.mixture)
        parts = model.inner.config.models
    if "ngram" in parts:
        _copy(source.ngrams, target.ngrams)
        reveals.append(_ngrams_reveal(models.ngram))
    networks = [name for name in parts if name != "ngram"]
    for name in networks:
        _copy_network(models, name, target)
        reveals.append(_network_reveals(models, name))

    if joins := joins_for(model.origin.train(), Sampling(whole_words=True)):
        joins.save(folder / WORD_JOINS)
        reveals.append(f"{WORD_JOINS} shows how its words are spelt, names among them.")
    reveals.append("The files hold the corpus's name, its settings and its hash.")

    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return Manifest(
        nextgram=VERSION,
        corpus=source.name,
        model=model.name,
        networks=networks,
        sampling=model.sampling(),
        reveals=reveals,
        files={path.relative_to(folder).as_posix(): sha256(path) for path in files},
    )


def check_free(folder: Path) -> None:
    """Refuse a place where an export would replace something."""
    if str(folder) == "-":
        raise UserError("Exports go to files, not to standard output.", "Give a folder's name.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists.", "Choose a new or an empty folder.")


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    """A place to write, whose files go to `folder` only once all are whole."""
    check_free(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".part", ".export-", folder.parent) as staged:
        yield Path(staged)
        check_free(folder)  # another program may have put something there meanwhile
        folder.mkdir(exist_ok=True)  # one that is there stays: a shell may stand in it
        for path in Path(staged).iterdir():
            shutil.move(path, folder)


def export_model(models: Models, model: TextModel, folder: Path) -> Manifest:
    """Write one of the `models` as the folder that `load.exported` opens."""
    with _new_folder(folder) as staged:
        manifest = _fill(staged, models, model)
        reveals = "\n".join(f"- {line}" for line in manifest.reveals)
        about = README.format(
            model=model.name,
            summary=model.summary,
            tokenizer=model.tokenizer.name,
            size=model.tokenizer.size,
            corpus=manifest.corpus,
            version=VERSION,
            reveals=reveals,
        )
        write_text(staged / "README.md", about)
        write_manifest(staged, manifest)
    return manifest
