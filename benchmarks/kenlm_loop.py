"""The peer of `score --per-document`: the loop that one writes with tiktoken and the kenlm module.

It reads JSON Lines from standard input. Its argument is the folder of the model and the ranks.
"""

import json
import math
import sys

import kenlm  # type: ignore[import-not-found]
import tiktoken
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext.openai_public import r50k_pat_str


def main(folder: str) -> None:
    ranks = load_tiktoken_bpe(f"{folder}/ranks.tiktoken")
    encoding = tiktoken.Encoding(
        "gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={}
    )
    words = [str(token) for token in range(encoding.n_vocab)]
    model = kenlm.Model(f"{folder}/model.binary")
    for line in sys.stdin:
        row = json.loads(line)
        ids = encoding.encode_ordinary(row["text"])
        tokens = len(ids) + 1
        log_prob = model.score(" ".join([words[token] for token in ids])) * math.log(10)
        row.update(tokens=tokens, log_prob=log_prob, perplexity=math.exp(-log_prob / tokens))
        sys.stdout.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
