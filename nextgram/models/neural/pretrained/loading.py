"""Opening a pretrained model: as it was published, or as a project or a saved model keeps it."""

import re
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from nextgram.models.neural.config import (
    PUBLISHED,
    NetworkConfig,
    Published,
    read_config,
    read_curve,
)
from nextgram.models.neural.params import PretrainedParams, TrainParams
from nextgram.models.neural.pretrained import tokenizer as own
from nextgram.models.neural.pretrained.files import (
    TOKENIZER_FILES,
    VOCABULARIES,
    Files,
    find,
    needed,
    pin,
)
from nextgram.models.neural.pretrained.model import PretrainedModel
from nextgram.models.neural.pretrained.network import (
    UnusableError,
    longest_context,
    read_network,
    require_usable,
    using_transformers,
)
from nextgram.storage.disk import ArtifactError, reading
from nextgram.storage.folder import ModelFolder
from nextgram.storage.migrations import pretrained_arrays
from nextgram.storage.stamps import Stamp
from nextgram.storage.tensor_files import read_arrays
from nextgram.tokens.hugging_face import write_tokenizer
from nextgram.tokens.tokenizer import Style, Tokenizer
from nextgram.tokens.vocab import read_counts

CONTEXT = 512  # tokens, unless it is tuned on longer windows; more would score a little better
TOKENIZER = "tokenizer.json"


def _read_tokenizer(model: str, files: Files, config: Any) -> tuple[str, int, int]:
    """The content of a tokenizer.json as `transformers` would run it, and its `bos` and `eos`."""
    with using_transformers(model, "its tokenizer cannot be read"):
        found = transformers.AutoTokenizer.from_pretrained(
            files.folder, config=config, local_files_only=True, trust_remote_code=False
        )
        description = found.backend_tokenizer.to_str()
    eos: Any = found.eos_token_id
    if eos is None:  # the config may name one, or several
        eos = getattr(config.get_text_config(), "eos_token_id", None)
        eos = eos[0] if isinstance(eos, list) else eos
    if eos is None:
        raise UnusableError(model, "it has no token that ends a text")
    return description, eos if found.bos_token_id is None else found.bos_token_id, eos


def _build(
    model: str, files: Files, length: int, corpus: Tokenizer | None, saved: Published | None = None
) -> PretrainedModel:
    """`saved` is the record of a saved model, of whose tokenizer only tokenizer.json is read."""
    network = read_network(model, files)
    size, length = network.config.get_text_config().vocab_size, max(length, CONTEXT)
    length = min(length, longest_context(network.config))

    if not set(files.hashes) & set(VOCABULARIES):
        is_gpt2 = corpus and (network.config.model_type, size) == (corpus.name, corpus.size)
        if not corpus or not is_gpt2:  # whose tokens are known, and may be the corpus's
            raise UnusableError(model, f"it lacks its tokenizer, such as a {TOKENIZER}")
        return PretrainedModel(network, corpus, corpus.eot, length, files)

    if saved:
        description, bos, eos = (files.folder / TOKENIZER).read_text("utf-8"), saved.bos, saved.eos
        assert bos is not None
        assert eos is not None
    else:
        description, bos, eos = _read_tokenizer(model, files, network.config)
    name = re.sub(r"[^\w.-]", "", Path(model).name) or "pretrained"
    tokenizer = own.wrap(name, description, eos, size, corpus.style if corpus else Style())
    vocabulary = tokenizer.backend.get_vocab(with_added_tokens=False).values()
    if (largest := max(*vocabulary, bos, eos)) >= size:
        why = f"its tokenizer has the id {largest:,}, and its weights only {size:,} rows"
        raise UnusableError(model, why)
    return PretrainedModel(network, tokenizer, bos, length, files)


def open_published(
    name: str, given: PretrainedParams, length: int, corpus: Tokenizer | None, base: Path
) -> tuple[PretrainedModel, PretrainedParams]:
    """The model before any fine-tuning, and its settings with the commit and the hash."""
    chosen, files = pin(given, base, partial(require_usable, name, given, length))
    return _build(chosen.model, files, length if given.steps else 0, corpus), chosen


def open_alone(name: str, given: PretrainedParams) -> PretrainedModel:
    """A published model that has nothing to do with any corpus."""
    model, chosen = open_published(name, given, 0, None, Path())
    config = NetworkConfig(
        params=chosen.model_dump(), train=TrainParams(), reference=True, **model.description()
    )
    model.record_training(name, config, [], model.seen.astype(np.int64))
    return model


def open_stored(folder: ModelFolder, name: str, corpus: Tokenizer, base: Path) -> PretrainedModel:
    """The network of this name, with its fine-tuned weights."""
    config = read_config(folder, name, corpus.lineage)
    params, published = config.chosen(name), config.published
    if not isinstance(params, PretrainedParams) or published is None:
        raise ArtifactError(f"The config of {name} does not say which files it was made from.")
    if is_saved := folder.has(f"models/{name}/{PUBLISHED}"):
        files = Files(folder.model(name, PUBLISHED), dict.fromkeys(needed(published.files)))
    else:
        files = find(params, published.files, base)
    require_usable(name, params.model_copy(update={"steps": 0}), config.length, files.folder)
    model = _build(params.model, files, config.length, corpus, published if is_saved else None)

    path = folder.model(name, "weights.safetensors")
    arrays = pretrained_arrays(read_arrays(path, Stamp("weights", corpus.lineage)))
    model.read_documents_as_lines(bool(arrays.pop("as_lines")[0]))
    counts = arrays.pop("counts", model.seen.astype(np.int64))
    if model.tokenizer is corpus and folder.has("vocab.parquet"):
        counts = read_counts(folder.vocab, corpus)
    with reading(path), torch.no_grad():
        for key in list(arrays):
            weight = model.network.get_parameter(key)
            weight.copy_(torch.from_numpy(arrays.pop(key)).view_as(weight))
            weight.requires_grad_()  # which marks it as one to be saved
    model.record_training(name, config, read_curve(folder, name), counts)
    return model


def copy_published(model: PretrainedModel, target: Path) -> None:
    """Copy the published files. Their tokenizer.json becomes the very tokenizer that was run."""
    target.mkdir(exist_ok=True)
    for name in model.files.hashes:
        shutil.copyfile(model.files.folder / name, target / name)
    if isinstance(model.tokenizer, own.PretrainedTokenizer):
        (target / TOKENIZER).write_bytes(model.tokenizer.backend.to_str().encode())


def write_whole(model: PretrainedModel, folder: Path) -> None:
    """Write the network as it now is, and its tokenizer, as `save_pretrained` does."""
    with using_transformers(model.summary, "it cannot be written"):
        model.network.save_pretrained(folder, max_shard_size="50GB")
    for name in set(model.files.hashes) & set(TOKENIZER_FILES):
        shutil.copyfile(model.files.folder / name, folder / name)
    if not isinstance(model.tokenizer, own.PretrainedTokenizer):  # it came without one
        write_tokenizer(model.tokenizer, folder, model.length)
