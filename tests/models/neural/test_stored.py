"""Networks and sections of earlier releases."""

import hashlib
import json

import numpy as np
import pytest

from nextgram import load
from nextgram.params import read_params
from nextgram.project.scaffold.upgrade import upgrade
from nextgram.storage.stamps import Stamp
from nextgram.storage.tensor_files import write_arrays
from tests.api.test_export import rewrite, tiny_gpt2
from tests.release import STORED, unpack
from tests.support import STAGES


@pytest.mark.slow
def test_a_gpt2_that_0_3_0_tuned_gives_its_scores(make, mirror, tmp_path):
    stored = json.loads((STORED["0.3.0"] / "tuned-gpt2.json").read_bytes())
    section = {"kind": "pretrained", "model": str(tiny_gpt2(tmp_path / "tiny"))}
    project = make(tokenize={"tokenizer": "gpt2"}, networks=["tuned"], tuned=section)
    project.run(STAGES[: STAGES.index("train") + 1]).say("export", "model", "out", "-m", "tuned")

    # Both get the network's two files as that release wrote them.
    lineage, seen = project.load("tokenizer").lineage, np.arange(50257)
    seen[[198, 50256]] = 50256, 198
    arrays = {key: np.array(weight, np.float32) for key, weight in stored["weights"].items()}
    config = stored["config"] | lineage.model_dump()
    config["params"]["model"] = section["model"]
    out, weights = project.root / "out", "models/tuned/weights.safetensors"
    for folder in (project.root / "artifacts/c", out):
        write_arrays(folder / weights, {"seen": seen, **arrays}, Stamp("weights", lineage))
        (folder / "models/tuned/config.json").write_text(json.dumps(config))
    digest = hashlib.sha256((out / weights).read_bytes()).hexdigest()
    rewrite(out, "export.json", lambda manifest: manifest["files"].update({weights: digest}))
    rewrite(out, "models/tuned/config.json", lambda _: None)
    rewrite(out, "export.json", lambda manifest: manifest["files"].pop("vocab.parquet"))
    (out / "vocab.parquet").unlink()

    for model in (project.load("model", "tuned"), load.exported(out)):
        assert model.score(stored["texts"]).log_prob.tolist() == pytest.approx(
            stored["log_prob"], 1e-5
        )


@pytest.mark.filterwarnings("ignore::nextgram.load.StaleWarning")
def test_a_stored_transformer_keeps_its_slopes(tmp_path):
    network = unpack(tmp_path, "0.3.0").load("model", "byhand").inner.network
    assert network.blocks[0].attention.slopes.item() == 1


@pytest.mark.slow
@pytest.mark.parametrize(("release", "name"), [("0.3.0", "byhand"), ("0.1.0", "transformer")])
def test_upgrade_writes_out_what_a_section_with_all_its_numbers_meant(tmp_path, release, name):
    project = unpack(tmp_path, release)
    upgrade(project.root)
    networks = read_params(project.root / "params.yaml").networks
    assert networks[name].auto_keys() == []
    assert (networks[name].optimizer, networks[name].activation) == ("adamw", "gelu")
    assert networks["transformer"].kind == "transformer"
    assert networks["rnn"].optimizer == {"0.3.0": "auto", "0.1.0": "adamw"}[release]
