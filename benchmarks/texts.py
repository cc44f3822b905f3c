"""Preparing the benchmark texts from Debian's packages, and a project for each."""

import gzip
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from ruamel.yaml import YAML

from nextgram.runtime.errors import UserError
from nextgram.storage.settings import read_yaml

BENCH = Path("bench").resolve()
WHOLE: dict[str, object] = {"valid": 0, "test": 0}  # a split that holds nothing out


def _from_debian(package: str, path: str) -> Path:
    """The installed file, or else one unpacked from a download, which needs no root."""
    if (installed := Path("/", path)).exists():
        return installed
    folder = BENCH / package
    if not (folder / path).exists():
        if not shutil.which("apt-get"):
            raise UserError(
                f"There is no apt-get to fetch Debian's package {package} with.",
                f"Save its {path} as {folder / path}.",
            )
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)
    return folder / path


def dictionary() -> Path:
    """The GCIDE dictionary, a paragraph on each line: 34.6 MB."""
    if not (target := BENCH / "gcide.txt").exists():
        packed = _from_debian("dict-gcide", "usr/share/dictd/gcide.dict.dz").read_bytes()
        paragraphs = re.split(r"\n\s*\n", gzip.decompress(packed).decode(errors="ignore"))
        lines = (" ".join(paragraph.split()) for paragraph in paragraphs)
        target.parent.mkdir(exist_ok=True)
        target.write_bytes("".join(f"{line}\n" for line in lines if line).encode())
    return target


def kernel(every: int) -> Path:
    """One in `every` of the .c and .h files of Linux 6.1."""
    if not (target := BENCH / f"linux-{every}").exists():
        staged = target.with_suffix(".part")
        with tarfile.open(
            _from_debian("linux-source-6.1", "usr/src/linux-source-6.1.tar.xz")
        ) as tar:
            sources = (m for m in tar if m.isfile() and m.name.endswith((".c", ".h")))
            for number, member in enumerate(sources):
                if number % every == 0 and (file := tar.extractfile(member)):
                    path = staged / member.name.partition("/")[2]
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(file.read().decode(errors="ignore").encode())
        staged.rename(target)
    return target


def project(name: str, source: Path, document: str, **changes: dict[str, object]) -> Path:
    """A fresh project with the n-gram model alone, and one corpus named `text`."""
    shutil.rmtree(root := BENCH / name, ignore_errors=True)
    subprocess.run([sys.executable, "-m", "nextgram", "init", root], check=True)
    params = read_yaml(root / "params.yaml")
    params.update(corpora={"text": {"source": str(source), "document": document}}, networks=[])
    for section, values in changes.items():
        params[section].update(values)
    YAML().dump(params, root / "params.yaml")
    return root


def dictionary_project(document: str) -> Path:
    """A fresh project for a 5-gram model of the whole dictionary."""
    # In a process of its own, because a child's peak memory starts from its parent's.
    prepare = "from benchmarks import texts; texts.dictionary()"
    subprocess.run([sys.executable, "-c", prepare], check=True)
    return project(f"by-{document}", dictionary(), document, split=WHOLE, ngram={"n": 5})
