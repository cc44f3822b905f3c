"""Files of earlier releases, brought up to date as they are opened. No other module knows of them.

The files themselves are never rewritten.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

Header = dict[str, Any]  # a file's stamp, and the metadata beside it


def json_summary(folder: Path) -> Path | None:
    """Release 0.1.0 kept a table's summary in a JSON file."""
    path = folder / "_summary.json"
    return path if path.exists() else None


def _tokenizer(header: Header) -> Header:
    """Up to 0.3.0 the file listed the params that made it, and in 0.1.0 not even those."""
    settings = header.get("settings", {})
    has_all_words = settings.get("vocab.min_count") == 1 and not settings.get("vocab.max_size")
    return {"lacks_rare_words": not has_all_words, **header}


MIGRATIONS: dict[str, Callable[[Header], Header]] = {"tokenizer": _tokenizer}  # by kind


def migrated(header: Header) -> Header:
    """The header as today's release would have written it."""
    migration = MIGRATIONS.get(header["kind"])
    return migration(header) if migration else header
