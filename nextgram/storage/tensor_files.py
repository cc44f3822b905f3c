"""Named arrays in a safetensors file, with the artifact stamp."""

import json
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import save

from nextgram.storage import artifact
from nextgram.storage.arrays import Array
from nextgram.storage.artifact import Json


def write_arrays(path: Path, arrays: dict[str, Array], mark: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # One metadata key, because safetensors orders several at random.
    path.write_bytes(save(arrays, {artifact.KEY: json.dumps(mark, sort_keys=True)}))


def read_arrays(path: Path, kind: str, fingerprint: str | None) -> dict[str, Array]:
    with artifact.reading(path), safe_open(path, "numpy") as file:
        mark = json.loads((file.metadata() or {}).get(artifact.KEY, "null"))
        artifact.check(path, mark, kind, fingerprint)
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}
