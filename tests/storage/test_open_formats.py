"""A table's folder opens whole in other people's Parquet readers."""

import pandas as pd
import pytest

from tests.support import need_module


@pytest.mark.parametrize("folder", ["data/text/c", "data/tokens/c", "artifacts/c/ngrams/3"])
def test_polars(trained, folder):
    found = need_module("polars").read_parquet(trained.root / folder)
    assert found.to_dicts() == pd.read_parquet(
        trained.root / folder, dtype_backend="pyarrow"
    ).to_dict("records")


def test_fastparquet(trained):
    folder = trained.root / "data/text/c"
    found = need_module("fastparquet").ParquetFile(str(folder)).to_pandas()
    assert found.to_dict("records") == pd.read_parquet(folder).to_dict("records")


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["data/text/c", "data/tokens/c"])
def test_datasets(trained, tmp_path, monkeypatch, folder):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")  # or it reports each load to a server
    load_dataset = need_module("datasets").load_dataset
    found = load_dataset("parquet", data_dir=trained.root / folder, cache_dir=tmp_path)["train"]
    assert list(found["document"]) == pd.read_parquet(trained.root / folder).document.tolist()
