import pytest
import torch

from nextgram.models.neural.attention import Attention


@pytest.mark.parametrize("recency", [False, True])
def test_attention_agrees_with_a_plain_loop(recency):
    torch.manual_seed(0)
    attention, x = Attention(6, 2, recency), torch.randn(5, 6)
    answers = torch.zeros(5, 6)
    for head, slope in enumerate([1, 1 / 16] if recency else [0, 0]):
        part = slice(3 * head, 3 * head + 3)
        for i in range(5):
            query = attention.query(x[i])[part]
            scores = [
                query @ attention.key(x[j])[part] / 3**0.5 - slope * (i - j) for j in range(i + 1)
            ]
            for j, score in enumerate(scores):
                weight = score.exp() / sum(each.exp() for each in scores)
                answers[i, part] += weight * attention.value(x[j])[part]
    torch.testing.assert_close(attention(x[None]).answers[0], attention.output(answers))


def test_a_kv_cache_changes_no_answer():
    torch.manual_seed(0)
    attention, x = Attention(6, 2, recency=True), torch.randn(2, 5, 6)
    later = attention(x[:, 3:], attention(x[:, :3]).cache)
    torch.testing.assert_close(later.answers, attention(x).answers[:, 3:])
