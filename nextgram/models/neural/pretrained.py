"""GPT-2's published weights (Radford et al. 2019) in the transformer of transformer.py.

It is the same network, larger, and trained on 40 GB of web pages. The weights stay in the Hugging
Face cache, once for all corpora and experiments; a project stores only what fine-tuning changes.
"""

from pathlib import Path

import numpy as np
import torch
from pydantic import PositiveInt
from safetensors.torch import load_file
from torch import Tensor

from nextgram.corpus.download import sha256
from nextgram.models.neural.params import PretrainedParams, TransformerParams
from nextgram.models.neural.transformer import Transformer
from nextgram.runtime import machine
from nextgram.runtime.errors import UserError
from nextgram.storage.arrays import Array
from nextgram.storage.stamps import Record
from nextgram.tensors.params import AUTO
from nextgram.tokens.tokenizer import Tokenizer

PINNED = {
    "openai-community/gpt2": {
        "revision": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
        "sha256": "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
    },
    "distilbert/distilgpt2": {
        "revision": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
        "sha256": "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b",
    },
}
WEIGHTS = "model.safetensors"
LONGEST = 512  # positions that are used; GPT-2's 1024 would score little better, and slower
LINE_END = 198  # GPT-2's id of "\n"
BLOCK_NAMES = {
    "before_attention": "ln_1",
    "attention.output": "attn.c_proj",
    "feed_forward.0": "ln_2",
    "feed_forward.1": "mlp.c_fc",
    "feed_forward.3": "mlp.c_proj",
}


class Gpt2Config(Record):
    """The sizes in a published config.json."""

    n_layer: PositiveInt
    n_head: PositiveInt
    n_embd: PositiveInt
    n_positions: PositiveInt


def model_file(params: PretrainedParams, name: str) -> Path:
    """One of the model's files, from its folder or else from the hub."""
    if Path(params.model).is_absolute():
        return Path(params.model) / name
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(params.model, name, revision=params.revision))
    except Exception as error:  # the hub's, its HTTP client's or the system's
        raise UserError(
            f"{params.model} is no folder here, and the Hugging Face hub did not give its {name} "
            f"({type(error).__name__}).",
            f"Check the name and the connection, or set `model` to a folder that holds {WEIGHTS} "
            "and config.json.",
        ) from error


def pin(params: PretrainedParams) -> PretrainedParams:
    """The settings with the model's place, revision and hash spelt out."""
    folder = machine.workspace() / params.model
    if folder.is_dir():
        params = params.model_copy(update={"model": str(folder.resolve())})
    elif params.revision == AUTO:
        params = params.filled(**PINNED.get(params.model, {}))
    params = params.filled(revision="main")
    return params.filled(sha256=sha256(model_file(params, WEIGHTS)))


def _renamed(published: dict[str, Tensor], layers: int) -> dict[str, Tensor]:
    """The weights under our names. GPT-2 keeps its matrices as `[inputs, outputs]`."""
    theirs = {name.removeprefix("transformer."): weight for name, weight in published.items()}
    ours = {"token": theirs["wte.weight"], "position": theirs["wpe.weight"][:LONGEST]}
    for part in ("weight", "bias"):
        ours[f"norm.{part}"] = theirs[f"ln_f.{part}"]
        for layer in range(layers):
            for name, their_name in BLOCK_NAMES.items():
                ours[f"blocks.{layer}.{name}.{part}"] = theirs[f"h.{layer}.{their_name}.{part}"].t()
            joined = theirs[f"h.{layer}.attn.c_attn.{part}"].t()  # all three in one
            for name, third in zip(("query", "key", "value"), joined.chunk(3), strict=True):
                ours[f"blocks.{layer}.attention.{name}.{part}"] = third
    return ours


class Pretrained(Transformer):
    """Its length and dim are the published ones, whatever params.yaml has for the others."""

    attention_bias = True

    def __init__(self, classes: int, length: int, dim: int, params: PretrainedParams) -> None:
        path, config_text = (
            model_file(params, WEIGHTS),
            model_file(params, "config.json").read_bytes(),
        )
        files = [path, model_file(params, "config.json")]
        if (found := sha256(path)) != params.sha256:
            raise UserError(
                f"{path} has sha256 {found}, not the expected {params.sha256}.",
                "If it is damaged, delete it and fetch it again. If it is the one that you want, "
                "give its hash as the network's `sha256`.",
            )
        try:
            config = Gpt2Config.model_validate_json(config_text)
            weights = _renamed(load_file(path), config.n_layer)
        except Exception as error:  # each format's library raises errors of its own
            raise _not_gpt2(params) from error
        if weights["token"].shape != (classes, config.n_embd):
            raise _not_gpt2(params)

        shape = TransformerParams(
            kind="transformer",
            layers=config.n_layer,
            heads=config.n_head,
            hidden=len(weights["blocks.0.feed_forward.1.bias"]),
            activation="gelu_tanh",
            recency=False,
            token_shift=False,
            dropout=0.1,
            embedding_dropout=0,
        )
        super().__init__(classes, min(LONGEST, config.n_positions), config.n_embd, shape)
        self.input_scale, self.files = 1, files
        self.load_state_dict(weights | {"bias": torch.zeros(classes)})
        # Fine-tuning changes the layers alone: a short text has nothing to teach of most tokens.
        self.requires_grad_(False)
        self.blocks.requires_grad_(params.steps > 0)

    @staticmethod
    def class_ids(tokenizer: Tokenizer, counts: Array) -> Array:
        """Every id is a class. Where documents are lines, end-of-text and "\\n" change places.

        To GPT-2, end-of-text begins an unrelated web page. Between the sentences of a book it would
        double the perplexity, while a line end is just what stood there.
        """
        ids = np.arange(tokenizer.size)
        if not counts[LINE_END]:
            ids[LINE_END], ids[tokenizer.eot] = tokenizer.eot, LINE_END
        return ids


def _not_gpt2(params: PretrainedParams) -> UserError:
    return UserError(
        f"{params.model} does not hold a model with GPT-2's layers and tokens.",
        f"Set `model` to {' or '.join(PINNED)}, or to a model that was made from one of them.",
    )
