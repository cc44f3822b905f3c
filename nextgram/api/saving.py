"""Writing a model as a folder that opens anywhere, and saying what that folder gives away."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

from nextgram.api.manifest import WORD_JOINS, Manifest, file_hashes, write_manifest
from nextgram.generation.generated_text import joins_for
from nextgram.generation.params import Sampling
from nextgram.models.mixture import Mixture
from nextgram.models.neural.config import PUBLISHED, write_config
from nextgram.models.neural.params import PretrainedParams
from nextgram.models.ngram.arpa import write_arpa
from nextgram.models.ngram.evidence import CountModel
from nextgram.models.ngram.query import NgramModel
from nextgram.runtime.errors import UserError
from nextgram.runtime.version import VERSION
from nextgram.storage.disk import write_text
from nextgram.storage.folder import ModelFolder
from nextgram.storage.stamps import Stamp, write_json
from nextgram.tokens.tokenizer import Tokenizer
from nextgram.tokens.vocab import write_vocab
from nextgram.tokens.words import WordTokenizer

if TYPE_CHECKING:
    from nextgram.api.language_model import LanguageModel
    from nextgram.models.neural.model import NeuralModel
    from nextgram.models.neural.pretrained.model import PretrainedModel

README = """\
# The {model} model{of_corpus}

A language model that nextgram {version} saved.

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


def tokenizer_reveals(tokenizer: Tokenizer) -> Iterator[str]:
    """What its vocabulary gives away of the training text."""
    if isinstance(tokenizer, WordTokenizer):
        yield f"The vocabulary lists {tokenizer.eot:,} of its words, names and numbers among them."
    elif tokenizer.name == "bpe":
        yield "The vocabulary lists its frequent words and pieces of words."


def _ngrams_reveal(model: NgramModel) -> str:
    if model.n == 1:
        return "The n-gram table says how often it has each token."
    runs = "every run" if model.metadata.is_estimate and not any(model.prune) else "many runs"
    return (
        f"The n-gram tables hold {runs} of up to {model.n} tokens in it. Whole "
        "passages can be pieced together from them, so share this only as you would the text."
    )


def _save_network(network: "NeuralModel", name: str, folder: ModelFolder) -> str:
    """Write a network with all that it is made from. Gives what it reveals."""
    network.save(folder, name, network.tokenizer.lineage)
    params = network.config.chosen(name)
    if not isinstance(params, PretrainedParams):
        return f"The {name} may have learned passages by heart."

    from nextgram.models.neural.pretrained.loading import copy_published

    copy_published(cast("PretrainedModel", network), folder.model(name, PUBLISHED))
    if params.is_path:
        config, source = network.config, params.without_path().model
        update = {
            "params": config.params | {"model": source},
            "inputs": config.inputs | {f"{name}.model": source},
        }
        write_config(folder, name, network.tokenizer.lineage, config.model_copy(update=update))
    if params.steps:
        return f"The {name} was fine-tuned on it, and may have learned passages by heart."
    return f"The {name} has its published weights, and has learned nothing from it."


def as_ngram(model: "LanguageModel", need: str = "ARPA holds") -> NgramModel:
    """The tables of a model, if it is an n-gram model that has all its n-grams in tables."""
    if isinstance(model.inner, NgramModel):
        return model.inner
    if isinstance(model.inner, CountModel):
        raise UserError(
            "With no limit on n, the model is its whole training text.", "Give a finite order."
        )
    raise UserError(
        f"{need} n-gram models, and this is the {model.name}.",
        "Give an n-gram model. Any other can be saved as a folder.",
    )


def _fill(root: Path, model: "LanguageModel") -> Manifest:
    """Write the model's files, and nothing else of the text."""
    folder, tokenizer, networks = ModelFolder(root), model.tokenizer, model.networks()
    tokenizer.save(folder.tokenizer)
    reveals = list(tokenizer_reveals(tokenizer))

    if isinstance(model.inner, Mixture):
        write_json(folder.mixture, Stamp("mixture", tokenizer.lineage).header(model.inner.config))
    if counted := model.parts().get("ngram"):
        ngram = counted if isinstance(counted, NgramModel) else as_ngram(model)
        ngram.save(folder.ngrams)
        reveals.append(_ngrams_reveal(ngram))
    if networks:
        write_vocab(tokenizer, next(iter(networks.values())).counts, folder.vocab)
        reveals.append("vocab.parquet says how often it has each token.")
    reveals += [_save_network(network, name, folder) for name, network in networks.items()]
    joins = joins_for(model.training_text(), Sampling(whole_words=True))
    if joins and joins.tokenizer.lineage == tokenizer.lineage:
        joins.save(root / WORD_JOINS)
        reveals.append(f"{WORD_JOINS} shows how its words are spelt, names among them.")
    reveals.append(f"The files hold {'its name and ' if model.corpus else ''}a hash of it.")

    files = sorted(path for path in root.rglob("*") if path.is_file())
    return Manifest(
        nextgram=VERSION,
        corpus=model.corpus,
        model=model.name,
        networks=list(networks),
        sampling=model.sampling(),
        reveals=reveals,
        files={path.relative_to(root).as_posix(): file_hashes(path)[-1] for path in files},
    )


def check_free(folder: Path) -> None:
    """Refuse a place where saving would replace something."""
    if str(folder) == "-":
        raise UserError("Models go to files, not to standard output.", "Give a folder's name.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists.", "Choose a new or an empty folder.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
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


def _summary(model: "LanguageModel") -> str:
    network = model.networks().get(model.name)
    params = network.config.chosen(model.name) if network else None
    if isinstance(params, PretrainedParams):
        return params.without_path().summary()
    return model.inner.summary


def save_folder(model: "LanguageModel", folder: Path) -> Manifest:
    """Write the folder that `load.exported` opens."""
    with new_folder(folder) as staged:
        manifest = _fill(staged, model)
        about = README.format(
            model=model.name,
            summary=_summary(model),
            tokenizer=model.tokenizer.name,
            size=model.tokenizer.size,
            of_corpus=f" of {model.corpus}" if model.corpus else "",
            version=VERSION,
            reveals="\n".join(f"- {line}" for line in manifest.reveals),
        )
        write_text(staged / "README.md", about)
        write_manifest(staged, manifest)
    return manifest


def is_arpa_name(path: Path) -> bool:
    """Whether a name ends in .arpa, with or without the ending of a compression."""
    return ".arpa" in [suffix.lower() for suffix in path.suffixes[-2:]]


def save(model: "LanguageModel", path: Path) -> None:
    """Write a folder or an ARPA file, as the name says. Nothing that is there is replaced."""
    if not is_arpa_name(path):
        save_folder(model, path)
    elif path.exists():
        raise UserError(f"{path} already exists.", "Choose another name, or delete it first.")
    else:
        write_arpa(as_ngram(model), path)
