"""The format of a saved model: a folder of models, and export.json, which lists them."""

import hashlib
import json
from pathlib import Path

from pydantic import ValidationError

from nextgram.generation.params import Sampling
from nextgram.runtime.errors import UserError
from nextgram.storage.stamps import Record, write_json

MANIFEST = "export.json"
KIND = "nextgram exported model"
FORMAT = 1
WORD_JOINS = "word_joins.safetensors"


class Manifest(Record):
    """What an exported folder holds."""

    nextgram: str  # the version that wrote it
    corpus: str
    model: str
    networks: list[str]  # the model itself, or those that it mixes
    sampling: Sampling
    reveals: list[str]  # what can be learned from it of the training text
    files: dict[str, str]  # the sha256 of each, by its path in the folder


def file_hashes(path: Path) -> list[str]:
    """A file's sha256. For text also that with LF for CRLF, which git may have put in its place."""
    with path.open("rb") as file:
        hashes = [hashlib.file_digest(file, "sha256").hexdigest()]
    if path.suffix in (".json", ".csv"):
        hashes.append(hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest())
    return hashes


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write export.json."""
    write_json(folder / MANIFEST, {"kind": KIND, "format": FORMAT, **manifest.model_dump()})


def damaged(folder: Path, what: str) -> UserError:
    """The one message for an export that cannot be used."""
    return UserError(
        f"The exported model in {folder} is damaged: {what}.",
        "Get a fresh copy of the whole folder, or save the model again.",
    )


def read_manifest(folder: Path) -> Manifest:
    """The export.json of a folder, if this nextgram can read that folder."""
    path = folder / MANIFEST
    foreign = UserError(
        f"{folder} is not a saved model.",
        f"Give a folder with an {MANIFEST}, as `model.save` and `nextgram export model` write it.",
    )
    if path.is_symlink():
        raise not_plain(folder, path)
    if not path.is_file():
        raise foreign
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise damaged(folder, f"{MANIFEST} is not valid JSON") from None
    if not isinstance(content, dict) or content.get("kind") != KIND:
        raise foreign
    if content.get("format") != FORMAT:
        raise UserError(
            f"{folder} has export format {content.get('format')!r:.20}, and this nextgram reads "
            f"{FORMAT}.",
            "Upgrade nextgram.",
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise damaged(folder, f"`{key}` in {MANIFEST} is missing or wrong") from None


def not_plain(folder: Path, path: Path) -> UserError:
    """The message for a link or a device, through which a folder could read outside itself."""
    return UserError(
        f"{path} is a link or a special file, and an exported model holds only plain files.",
        f"If you trust where it leads, copy {folder} with `cp -RL` and open the copy.",
    )
