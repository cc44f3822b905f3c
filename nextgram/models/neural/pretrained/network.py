"""Building a `transformers` model from its files, which may come from a stranger.

The config and the weights are read here and handed over as values. So `transformers` follows no
path that they name, and fetches and runs no code.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

from nextgram.models.neural.device import Linear
from nextgram.models.neural.params import PretrainedParams
from nextgram.models.neural.pretrained.files import CONFIG, Files, weight_files
from nextgram.runtime.errors import UserError, explain
from nextgram.runtime.machine import require_memory
from nextgram.tensors.params import FLOAT, TORCH_BYTES

# Keys of a config that name other files, code or kernels, or the machine that it was made on.
OUTSIDE = ("auto_map", "transformers_weights", "name_or_path", "implementation", "custom_pipelines")
ACTIVATIONS = 22  # numbers that a layer keeps of a token for the backward pass, for each of its dim


class UnusableError(UserError):
    """The files are there, and hold no model that can run here."""

    def __init__(self, model: str, why: str) -> None:
        super().__init__(
            f"{model} cannot be used: {why}.",
            f"Choose a causal language model that transformers {transformers.__version__} loads "
            "without remote code, such as HuggingFaceTB/SmolLM2-135M.",
        )


@contextmanager
def using_transformers(model: str, what: str) -> Iterator[None]:
    """Keep its advice and progress bars off the terminal, and name what it cannot read."""
    logging: Any = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # each format's library raises errors of its own
        if explain(error):
            raise
        detail = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise UnusableError(model, f"{what} ({detail:.160})") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def read_config(model: str, folder: Path) -> Any:
    """The config of a causal language model whose code is part of `transformers`."""

    def self_contained(values: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if not key.endswith(OUTSIDE)}

    with using_transformers(model, f"its {CONFIG} is malformed"):
        values = json.loads((folder / CONFIG).read_bytes(), object_hook=self_contained)
        kind = values.get("model_type")
        if kind not in transformers.CONFIG_MAPPING:
            raise UnusableError(model, f"its type, {kind!r:.40}, would need code of its own")
        if values.get("quantization_config"):
            raise UnusableError(model, "its weights are quantised")
        config_class = transformers.CONFIG_MAPPING[kind]
        config = config_class.from_dict(config_class._decode_special_floats(values))
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        raise UnusableError(model, f"a {kind} does not predict the next token")
    return config


def tunable(network: Any) -> list[nn.Parameter]:
    """What fine-tuning changes: the layers. A short text has nothing to teach of most tokens."""
    tables = [part for part in network.modules() if isinstance(part, nn.Embedding)]
    tables += filter(None, [network.get_output_embeddings()])
    fixed = {weight for table in tables for weight in table.parameters()}
    return [weight for weight in network.parameters() if weight not in fixed]


def require_usable(name: str, params: PretrainedParams, length: int, folder: Path) -> None:
    """From the config alone, refuse a model that cannot run, or be tuned on windows of `length`."""
    config = read_config(params.model, folder)
    with using_transformers(params.model, f"its {CONFIG} is malformed"), torch.device("meta"):
        network = transformers.AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    weights = sum(weight.numel() for weight in network.parameters())
    needed = TORCH_BYTES + FLOAT * weights
    require_memory(needed, f"{params.model}, with {weights:,} weights,", "Choose a smaller model.")
    if params.steps:
        text = config.get_text_config()
        copies = 4 + bool(params.average)  # the gradient, Adam's two, the best, and any average
        length = min(length, longest_context(config))
        of_a_token = ACTIVATIONS * text.num_hidden_layers * text.hidden_size + 3 * text.vocab_size
        numbers = copies * sum(weight.numel() for weight in tunable(network))
        require_memory(
            needed + FLOAT * (numbers + params.batch_size * length * of_a_token),
            f"Fine-tuning {params.model}",
            f"Lower {name}.batch_size ({params.batch_size}) or windows.length ({length}), choose a "
            f"smaller model, or set {name}.steps to 0.",
        )


def longest_context(config: Any) -> int:
    """How many positions the model has. Some have no limit."""
    text = config.get_text_config()
    limits = (getattr(text, key, None) for key in ("max_position_embeddings", "max_seq_len"))
    return next((limit for limit in limits if limit and limit > 0), 1 << 20)


@torch.no_grad()
def _looks_ahead(network: Any) -> bool:
    """Whether a later token changes an earlier prediction, as in BERT."""
    logits = network(input_ids=torch.tensor([[3, 4], [3, 5]]), use_cache=False).logits
    return not torch.allclose(logits[0, 0], logits[1, 0], rtol=1e-4, atol=1e-4)


def read_network(model: str, files: Files) -> Any:
    """The published network in float32, whatever its file has, with no weight to be trained."""
    config = read_config(model, files.folder)
    with using_transformers(model, "its weights do not fit its config"), torch.random.fork_rng([]):
        weights: dict[str, Tensor] = {}
        for name in weight_files(files.hashes):
            weights |= load_file(files.folder / name)
        architecture: Any = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
        network, loading = architecture.from_pretrained(
            None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
        )
        if missing := sorted(loading["missing_keys"]):  # which would be left random
            raise UnusableError(model, f"its weights lack {missing[0]}")
        if _looks_ahead(network.eval()):
            raise UnusableError(model, "it looks at later tokens, so it cannot predict them")
    for part in network.modules():
        if type(part) is nn.Linear:
            part.__class__ = Linear
    return network.requires_grad_(False)
