"""Estimating an n-gram model in two passes over the shards.

The first counts. The discounts and the unigrams are sums over all shards, and with those in hand
the second turns counts into probabilities and writes the tables.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from nextgram.models.ngram import kneser_ney, shards, tables
from nextgram.models.ngram.count import count, merge
from nextgram.models.ngram.keys import number_runs, run_starts
from nextgram.models.ngram.params import NgramParams
from nextgram.runtime.tasks import Runner
from nextgram.storage.arrays import Array, write_npy_header
from nextgram.storage.stamps import Lineage, Stamp, write_json
from nextgram.tokens.tokenizer import Tokenizer

BLOCK = 1 << 20  # windows that one task deals out
BATCH = 1 << 21  # windows that a shard reads before it merges the equal ones


@dataclass(frozen=True)
class Job:
    """What every task needs to know."""

    params: NgramParams
    eot: int
    vocabulary: int
    dtype: str
    lineage: Lineage
    folder: Path
    scratch: Path


def _spool(job: Job, sequence: Iterable[Array]) -> Array:
    """Write the sequence where tasks can read any stretch of it. Gives each id's count."""
    counts = np.zeros(job.vocabulary, np.int64)
    with (job.scratch / "sequence").open("wb") as file:
        file.write(np.full(max(0, job.params.n - 2), job.eot, job.dtype).data)  # fills window 0
        for stretch in sequence:
            file.write(stretch.astype(job.dtype, copy=False).data)
            counts += np.bincount(stretch, minlength=job.vocabulary)
    counts[job.eot] -= 1  # the first id is a context only
    return counts


def _deal(job: Job, firsts: Array, span: tuple[int, int]) -> shards.Block:
    (start, stop), n = span, job.params.n
    offset = start * np.dtype(job.dtype).itemsize
    sequence = np.fromfile(job.scratch / "sequence", job.dtype, stop - start + n - 1, offset=offset)
    shard_of = shards.shard_of_token(firsts, job.vocabulary)
    return shards.deal(sequence, n, shard_of, job.scratch / f"block-{start}")


def _count(job: Job, work: tuple[int, list[tuple[Path, int, int]]]) -> tuple[Array, Array, Array]:
    """Gives each order's counts of counts, and the tokens that end bigrams with how many each."""
    shard, spans = work
    batches = shards.gather(spans, job.params.n, job.dtype, BATCH)
    orders = count(*merge(batches, job.vocabulary), job.eot, job.vocabulary)
    tallies: list[Array] = []
    with (job.scratch / f"counts-{shard}").open("wb") as file:
        for counts, longer in pairwise(chain(orders, [None])):
            assert counts is not None
            if not tallies:
                followers = np.bincount(counts.last)
            adjusted = counts.occurrences
            if longer is not None:
                extensions = np.bincount(longer.shorter, minlength=len(adjusted))
                adjusted = kneser_ney.adjust(adjusted, extensions)
            tallies.append(kneser_ney.counts_of_counts(adjusted))
            for column in (*counts, adjusted):
                small = column.astype(np.min_scalar_type(column.max(initial=0)), copy=False)
                write_npy_header(file, small.dtype, len(small))
                file.write(small.data)
    tokens = np.flatnonzero(followers)
    return np.array(tallies), tokens.astype(job.dtype), followers[tokens].astype(np.uint32)


def _columns(
    tokens: list[Array], counts: Array, probability: Array, backoff: Array | None
) -> dict[str, Array]:
    columns = dict(zip(tables.token_columns(len(tokens)), tokens, strict=True))
    columns["count"] = counts.astype(np.int64)
    columns["log_prob"] = np.log(probability).astype(np.float32)
    if backoff is not None:
        columns["log_backoff"] = np.log(backoff).astype(np.float32)
    return columns


def _write_shard(job: Job, discounts: list[kneser_ney.Discounts], shard: int) -> list[int]:
    """Gives the number of rows written for each order."""
    probability = np.fromfile(job.scratch / "unigrams")
    tokens: list[Array] = []
    context_number = np.zeros(1, np.int32)  # of each row one order down, as it was written
    written = []
    with (job.scratch / f"counts-{shard}").open("rb") as file:
        for order in range(2, job.params.n + 1):
            first, last, counts, context, shorter, adjusted = (np.load(file) for _ in range(6))
            context, shorter = context.astype(np.intp), shorter.astype(np.intp)
            inner = [column.take(shorter) for column in tokens[:-1]]
            tokens = [first.astype(np.int32), *inner, last.astype(np.int32)]
            threshold = job.params.threshold(order)
            kept = counts > threshold if threshold else None
            if job.params.smoothing == "mle":
                probability, backoff = counts / np.bincount(context, counts)[context], None
            else:
                lower = probability[last if order == 2 else shorter]
                probability, backoff = kneser_ney.interpolate(
                    adjusted, context, lower, discounts[order - 1].amounts, kept
                )
            columns = _columns(tokens, counts, probability, backoff)
            columns["suffix"] = context_number[shorter]
            context_number = context.astype(np.int32)
            if kept is not None:
                columns = {name: values[kept] for name, values in columns.items()}
                context_number[kept] = number_runs(run_starts(context[kept]))
            tables.write(job.folder, order, shard, columns, job.lineage)
            written.append(len(columns["count"]))
    return written


def _write_unigrams(
    job: Job, exists: Array, counts: Array, adjusted: Array, amounts: tuple[float, ...]
) -> int:
    """Every token gets a row under Kneser-Ney, since every token has some probability."""
    ids = np.flatnonzero(counts if job.params.smoothing == "mle" else exists)
    if job.params.smoothing == "mle":
        probability, backoff = counts[ids] / counts.sum(), None
    else:
        kept = (counts[ids] > job.params.threshold(1)) | (ids == job.eot)
        probability, backoff = kneser_ney.interpolate(
            adjusted[ids], np.zeros_like(ids), np.array(1 / len(ids)), amounts, kept
        )
    by_id = np.zeros(job.vocabulary)
    by_id[ids] = probability
    (job.scratch / "unigrams").write_bytes(by_id.data)
    columns = _columns([ids.astype(np.int32)], counts[ids], probability, backoff)
    tables.write(job.folder, 1, 0, columns, job.lineage)
    return int(np.count_nonzero(counts))


def estimate(
    sequence: Iterable[Array],
    tokenizer: Tokenizer,
    params: NgramParams,
    folder: Path,
    scratch: Path,
    run: Runner,
) -> tables.NgramSummary:
    """Write the tables for a sequence that comes in stretches, and return their summary."""
    job = Job(
        params,
        tokenizer.eot,
        tokenizer.size,
        np.dtype(tokenizer.dtype).str,
        tokenizer.lineage,
        folder.resolve(),
        scratch,
    )
    counts = _spool(job, sequence)
    firsts = shards.plan(counts) if params.n > 1 else np.empty(0, int)
    extensions, tallies = np.zeros_like(counts), np.zeros((params.n, 4), np.int64)
    if params.n > 1:
        total = int(counts.sum())
        size = max(BLOCK, total // 4096)
        spans = [(start, min(start + size, total)) for start in range(0, total, size)]
        blocks = run(partial(_deal, job, firsts), spans, "Sharding")
        work = [
            (shard, [(block.path, *block.bounds[shard : shard + 2].tolist()) for block in blocks])
            for shard in range(len(firsts))
        ]
        for tally, tokens, bigrams in run(partial(_count, job), work, "Counting"):
            tallies[1:] += tally
            extensions[tokens] += bigrams
        for block in blocks:
            block.path.unlink()

    adjusted = kneser_ney.adjust(counts, extensions)
    tallies[0] = kneser_ney.counts_of_counts(adjusted)
    discounts = [kneser_ney.discounts(tally) for tally in tallies]
    unigrams = _write_unigrams(job, tokenizer.exists, counts, adjusted, discounts[0].amounts)
    written = run(partial(_write_shard, job, discounts), range(len(firsts)), "Smoothing")

    rows = [unigrams, *map(sum, zip(*written, strict=True))]
    orders = [tables.Order(order=k, ngrams=number) for k, number in enumerate(rows, 1)]
    if params.smoothing != "mle":
        orders = [
            entry.model_copy(update={"discounts": found.amounts, "fallback": found.fallback})
            for entry, found in zip(orders, discounts, strict=True)
        ]
    summary = tables.NgramSummary(**params.model_dump(), orders=orders, shards=firsts.tolist())
    write_json(folder / tables.SUMMARY, Stamp("n-gram summary", job.lineage).header(summary))
    return summary
