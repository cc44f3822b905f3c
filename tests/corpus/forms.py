"""Making files of each format in memory."""

import io
import json
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, compression="gz"):
    """A member whose content is None is a link to a file outside."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in members.items():
            entry, data = tarfile.TarInfo(name), content or b""
            data = data.encode() if isinstance(data, str) else data
            entry.size = len(data)
            if content is None:
                entry.type, entry.linkname = tarfile.SYMTYPE, "../../outside.txt"
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()
