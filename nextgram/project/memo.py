"""Values that are dear to compute, kept between commands."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nextgram.storage.disk import replacing

MEMOS = Path(".dvc/tmp/nextgram/memos")  # safe to delete


def remembered(root: Path, key: str | bytes, compute: Callable[[], Any]) -> Any:
    """What `compute` gives, as JSON has it. It runs again only when the key changes."""
    name = hashlib.sha256(key if isinstance(key, bytes) else ascii(key).encode()).hexdigest()
    with suppress(OSError, ValueError):
        return json.loads((root / MEMOS / name).read_bytes())
    value = compute()
    if (root / ".dvc").is_dir():
        with suppress(OSError), replacing(root / MEMOS / name) as staged:  # it may be read-only
            staged.write_text(json.dumps(value), "ascii")
    return value
