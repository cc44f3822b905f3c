"""Finding a pretrained model's files: in a folder, in the Hugging Face cache, or on the hub.

A hub model stays in that cache, once for all corpora and experiments. Only the files named here are
ever fetched or read, and none of them is code or a pickle.
"""

import errno
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import huggingface_hub as hub
from huggingface_hub import errors

from nextgram.corpus.download import sha256
from nextgram.models.neural.params import PretrainedParams
from nextgram.runtime.errors import UserError, note
from nextgram.tensors.params import AUTO

PINNED = {
    "HuggingFaceTB/SmolLM2-135M": {
        "revision": "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
        "sha256": "80521b40281d6ce74e35c9282c22539e75aa0ac8578892b2a59955ef78d55da1",
    },
    "openai-community/gpt2": {
        "revision": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
        "sha256": "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
    },
    "distilbert/distilgpt2": {
        "revision": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
        "sha256": "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b",
    },
}
CONFIG, WEIGHTS = "config.json", "model.safetensors"
SHARD = re.compile(r"model(?:\.safetensors)?-\d+-of-(\d+)\.safetensors")
VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt", "tokenizer.model", "spiece.model")
TOKENIZER_FILES = (
    *VOCABULARIES,
    "merges.txt",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
)

Reason = Literal["gated", "name", "revision", "network", "disk", "files", "changed"]


class FetchError(UserError):
    """A model's files cannot be had. `reason` says why, for programs."""

    def __init__(self, reason: Reason, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.reason = reason


class Files(NamedTuple):
    """A model's files on this machine."""

    folder: Path
    hashes: Mapping[str, str | None]  # by name


def weight_files(names: Iterable[str]) -> list[str]:
    """The one file of weights or all its shards. None, unless they are complete."""
    names = sorted(names)
    if WEIGHTS in names:
        return [WEIGHTS]
    shards = [shard for name in names if (shard := SHARD.fullmatch(name))]
    return [shard[0] for shard in shards] if shards and int(shards[0][1]) == len(shards) else []


def needed(names: Iterable[str]) -> list[str]:
    """Those of the files that a model is built from, the weights last."""
    names = set(names)
    return [name for name in (CONFIG, *TOKENIZER_FILES) if name in names] + weight_files(names)


def _require_model(model: str, names: list[str]) -> list[str]:
    if CONFIG not in names or not weight_files(names):
        raise FetchError(
            "files",
            f"{model} lacks {CONFIG}, or its weights as {WEIGHTS} or a whole set of its shards.",
            "Choose a model that `save_pretrained` wrote with safetensors. Other formats can run "
            "code, and are not read.",
        )
    return names


@contextmanager
def _asking_the_hub(model: str, revision: str) -> Iterator[None]:
    """Give each way in which the hub can fail a message of its own."""
    try:
        yield
    except errors.GatedRepoError as error:
        raise FetchError(
            "gated",
            f"{model} is a gated model, and you have not been granted access.",
            f"Accept its terms at https://huggingface.co/{model}, then run `hf auth login`.",
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise FetchError(
            "name",
            f"{model} is no folder here, and no model on the Hugging Face hub.",
            "Check the name, which has the form owner/model. For a private model, run "
            "`hf auth login`.",
        ) from error
    except errors.RevisionNotFoundError as error:
        raise FetchError(
            "revision",
            f"{model} has no revision {revision}.",
            "Set `revision` to one of its commits or branches, or to auto.",
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise FetchError(
            "files",
            f"{model} lacks {CONFIG} or another file that `transformers` needs.",
            "Choose a model in the format of `transformers`.",
        ) from error
    except Exception as error:  # the hub's, its HTTP client's or the system's
        cache = hub.constants.HF_HUB_CACHE
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES):
            raise FetchError(
                "disk",
                f"{model} cannot be written to {cache}: {error.strerror}.",
                "Make room there, or set HF_HOME to another folder.",
            ) from error
        response = getattr(error.__cause__ or error, "response", None)
        answer = "cannot be reached" if response is None else f"answers {response.status_code}"
        raise FetchError(
            "network",
            f"{model} is not in {cache}, and the Hugging Face hub {answer}.",
            "Check the connection, any proxy, and HF_HUB_OFFLINE. Or set `model` to a folder "
            "with a copy.",
        ) from error


def _names_in(folder: Path) -> list[str]:
    return needed(path.name for path in folder.iterdir() if path.is_file())


def _download(model: str, revision: str, require_usable: Callable[[Path], None]) -> Path:
    """The model's folder in the cache, whose name is its commit."""
    with _asking_the_hub(model, revision):
        folder = Path(hub.hf_hub_download(model, CONFIG, revision=revision)).parent
    require_usable(folder)  # before anything large is fetched
    cached = _names_in(folder)
    if weight_files(cached) and set(cached) & set(VOCABULARIES):
        return folder

    with _asking_the_hub(model, revision):
        listing = hub.HfApi().list_repo_tree(model, revision=folder.name)
        sizes = {each.path: getattr(each, "size", 0) for each in listing}
    missing = [name for name in _require_model(model, needed(sizes)) if name not in cached]
    if missing:
        megabytes = sum(sizes[name] for name in missing) / 1e6
        note(f"Downloading {model}, {megabytes:,.0f} MB, once, to {hub.constants.HF_HUB_CACHE}.")
    with _asking_the_hub(model, revision):
        for name in missing:
            hub.hf_hub_download(model, name, revision=folder.name)
    return folder


def _folder(model: str, base: Path) -> Path:
    folder = base / Path(model).expanduser()
    if not folder.is_dir():
        raise FetchError(
            "name", f"There is no folder {folder}.", "Put the model there, or correct `model`."
        )
    return folder


def _changed(what: object, found: str, expected: str) -> FetchError:
    return FetchError(
        "changed",
        f"{what} has sha256 {found}, not the expected {expected}.",
        "If it is damaged, delete it and fetch it again. If it is the one that you want, build the "
        "network anew, with `sha256` set to auto or to the hash of its weights.",
    )


def pin(
    params: PretrainedParams, base: Path, require_usable: Callable[[Path], None]
) -> tuple[PretrainedParams, Files]:
    """Fetch a model, and write its commit and hash into the settings. A folder is under `base`."""
    if params.is_path or (base / params.model).is_dir():
        folder = _folder(params.model, base)
        _require_model(params.model, _names_in(folder))
        require_usable(folder)
        path = Path(params.model)
        if path.is_absolute() and path.is_relative_to(base.resolve()):
            path = path.relative_to(base.resolve())  # so that the project can move
        params = params.model_copy(update={"model": path.as_posix()})
        if not params.is_path:
            params = params.model_copy(update={"model": f"./{params.model}"})
    else:
        if params.revision == AUTO:
            params = params.filled(**PINNED.get(params.model, {"revision": "main"}))
        folder = _download(params.model, params.revision, require_usable)
        params = params.model_copy(update={"revision": folder.name})

    hashes = {name: sha256(folder / name) for name in _names_in(folder)}
    found, *others = (hashes[name] for name in weight_files(hashes))
    if others:  # of shards, the hash of their hashes
        found = hashlib.sha256("".join([found, *others]).encode()).hexdigest()
    if params.sha256 not in (AUTO, found):
        raise _changed(f"The model in {folder}", found, params.sha256)
    return params.filled(sha256=found), Files(folder, hashes)


def find(params: PretrainedParams, hashes: Mapping[str, str | None], base: Path) -> Files:
    """The very files that `pin` gave. A commit that is in the cache needs no network."""
    names = _require_model(params.model, needed(hashes))
    if params.is_path:
        folder = _folder(params.model, base)
    else:
        with _asking_the_hub(params.model, params.revision):
            if (
                hub.try_to_load_from_cache(params.model, names[-1], revision=params.revision)
                is None
            ):
                note(f"Downloading {params.model}, once, to {hub.constants.HF_HUB_CACHE}.")
            for name in names:
                path = hub.hf_hub_download(params.model, name, revision=params.revision)
        folder = Path(path).parent
    for name in names:
        if (expected := hashes[name]) and (found := sha256(folder / name)) != expected:
            raise _changed(folder / name, found, expected)
    return Files(folder, {name: hashes[name] for name in names})
