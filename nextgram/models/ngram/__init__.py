"""N-gram language models: the next token is predicted from counts of the last n - 1.

The ideas, in the order in which to read them:

    count.py      how often each n-gram occurs
    smoothing/    from counts to probabilities, with a file for each method
    estimate.py   those two steps over a whole corpus, written out as tables
    backoff.py    the probability of any token after any context, from the tables
    query.py      the model that the sampler and the evaluator see
    recount.py    another order or smoothing, with no pipeline run
    infinigram.py no limit on the order: the longest match in train

`evidence.py` is how a model shows the counts behind a probability.
`keys.py`, `shards.py`, `loading.py` and `batch.py` make them fast, and `tables.py` and `arpa.py`
are the file formats.
"""
