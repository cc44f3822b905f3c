# Each stage lists its data, then the code that it imports; a test keeps the lists true.
# DVC cannot list one dependency for each network or corpus, so the stages that read them all depend
# on a folder: models/ or results/.
stages:
  ranks:
    cmd: python -m stages.ranks
    deps:
      - stages/_run.py
      - stages/ranks.py
      - nextgram/base
      - nextgram/download.py
      - nextgram/corpus/normalize.py
      - nextgram/tokens/params.py
      - nextgram/tokens/published.py
      - nextgram/tokens/tokenizer.py
    params:
      - tokenize.tokenizer
    outs:
      - data/ranks

  fetch:
    foreach: ${corpora}
    do:
      cmd: python -m stages.fetch ${key}
      deps:
        - ${item.source}
        - stages/_run.py
        - stages/fetch.py
        - nextgram/base
        - nextgram/download.py
        - nextgram/corpus/params.py
      params:
        - corpora.${key}.source
      outs:
        - data/raw/${key}

  clean:
    foreach: ${corpora}
    do:
      cmd: python -m stages.clean ${key}
      deps:
        - ${item.source}
        - data/raw/${key}
        - stages/_run.py
        - stages/clean.py
        - nextgram/base
        - nextgram/corpus
        - nextgram/download.py
      params:
        - corpora.${key}
        - clean
        - split
      outs:
        - data/text/${key}

  tokenizer:
    foreach: ${corpora}
    do:
      cmd: python -m stages.tokenizer ${key}
      deps:
        - data/text/${key}
        - data/ranks
        - stages/_run.py
        - stages/tokenizer.py
        - nextgram/base
        - nextgram/download.py
        - nextgram/corpus/normalize.py
        - nextgram/corpus/text.py
        - nextgram/tokens/encode.py
        - nextgram/tokens/learn.py
        - nextgram/tokens/params.py
        - nextgram/tokens/published.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
      params:
        - tokenize
        - vocab
      outs:
        - artifacts/${key}/tokenizer.parquet

  tokenize:
    foreach: ${corpora}
    do:
      cmd: python -m stages.tokenize ${key}
      deps:
        - data/text/${key}
        - artifacts/${key}/tokenizer.parquet
        - stages/_run.py
        - stages/tokenize.py
        - nextgram/base
        - nextgram/corpus/normalize.py
        - nextgram/corpus/text.py
        - nextgram/tokens/encode.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
      outs:
        - data/tokens/${key}

  vocab:
    foreach: ${corpora}
    do:
      cmd: python -m stages.vocab ${key}
      deps:
        - artifacts/${key}/tokenizer.parquet
        - data/tokens/${key}
        - stages/_run.py
        - stages/vocab.py
        - nextgram/base
        - nextgram/corpus/normalize.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
        - nextgram/tokens/vocab.py
      outs:
        - artifacts/${key}/vocab.parquet

  ngrams:
    foreach: ${corpora}
    do:
      cmd: python -m stages.ngrams ${key}
      deps:
        - artifacts/${key}/tokenizer.parquet
        - data/tokens/${key}
        - stages/_run.py
        - stages/ngrams.py
        - nextgram/base
        - nextgram/corpus/normalize.py
        - nextgram/ngram/count.py
        - nextgram/ngram/estimate.py
        - nextgram/ngram/keys.py
        - nextgram/ngram/kneser_ney.py
        - nextgram/ngram/params.py
        - nextgram/ngram/shards.py
        - nextgram/ngram/tables.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
      params:
        - ngram
      outs:
        - artifacts/${key}/ngrams
        - artifacts/${key}/models/ngram/config.json

  index:
    foreach: ${corpora}
    do:
      cmd: python -m stages.index ${key}
      deps:
        - data/text/${key}
        - artifacts/${key}/tokenizer.parquet
        - data/tokens/${key}
        - stages/_run.py
        - stages/index.py
        - nextgram/base
        - nextgram/corpus/normalize.py
        - nextgram/corpus/text.py
        - nextgram/phrases/build.py
        - nextgram/phrases/index.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
      outs:
        - artifacts/${key}/index

  windows:
    foreach: ${corpora}
    do:
      cmd: python -m stages.windows ${key}
      deps:
        - artifacts/${key}/tokenizer.parquet
        - data/tokens/${key}
        - stages/_run.py
        - stages/windows.py
        - nextgram/base
        - nextgram/corpus/normalize.py
        - nextgram/tensors/params.py
        - nextgram/tensors/windows.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
      params:
        - windows
      outs:
        - artifacts/${key}/windows
        - artifacts/results/${key}/windows.json

  embed:
    foreach: ${corpora}
    do:
      cmd: python -m stages.embed ${key}
      deps:
        - artifacts/${key}/tokenizer.parquet
        - stages/_run.py
        - stages/embed.py
        - nextgram/base
        - nextgram/corpus/normalize.py
        - nextgram/tensors/embeddings.py
        - nextgram/tensors/params.py
        - nextgram/tensors/store.py
        - nextgram/tokens/tokenizer.py
      params:
        - embed
        - windows.length
      outs:
        - artifacts/${key}/embeddings.safetensors

  train:
    matrix:
      corpus: ${corpora}
      model: ${networks}
    cmd: python -m stages.train ${item.corpus} ${item.model}
    deps:
      - artifacts/${item.corpus}/tokenizer.parquet
      - data/tokens/${item.corpus}
      - artifacts/${item.corpus}/vocab.parquet
      - artifacts/${item.corpus}/windows
      - artifacts/${item.corpus}/embeddings.safetensors
      - stages/_run.py
      - stages/train.py
      - nextgram/base
      - nextgram/model.py
      - nextgram/corpus/normalize.py
      - nextgram/networks/config.py
      - nextgram/networks/loss.py
      - nextgram/networks/model.py
      - nextgram/networks/network.py
      - nextgram/networks/params.py
      - nextgram/networks/resume.py
      - nextgram/networks/rnn.py
      - nextgram/networks/train.py
      - nextgram/networks/transformer.py
      - nextgram/tensors/embeddings.py
      - nextgram/tensors/params.py
      - nextgram/tensors/store.py
      - nextgram/tensors/windows.py
      - nextgram/tokens/stream.py
      - nextgram/tokens/tokenizer.py
      - nextgram/tokens/vocab.py
    params:
      - train
      - ${item.model}
    outs:
      - artifacts/${item.corpus}/models/${item.model}/weights.safetensors
      - artifacts/${item.corpus}/models/${item.model}/embeddings.safetensors
      - artifacts/${item.corpus}/models/${item.model}/config.json
    plots:
      - artifacts/${item.corpus}/models/${item.model}/loss.csv:
          x: step
          y: valid_loss

  mixture:
    foreach: ${corpora}
    do:
      cmd: python -m stages.mixture ${key}
      deps:
        - artifacts/${key}/tokenizer.parquet
        - artifacts/${key}/ngrams
        - artifacts/${key}/models
        - data/tokens/${key}
        - stages/_run.py
        - stages/mixture.py
        - nextgram/base
        - nextgram/mixture.py
        - nextgram/model.py
        - nextgram/models.py
        - nextgram/corpus/normalize.py
        - nextgram/networks/config.py
        - nextgram/networks/model.py
        - nextgram/networks/network.py
        - nextgram/networks/params.py
        - nextgram/networks/rnn.py
        - nextgram/networks/transformer.py
        - nextgram/ngram/keys.py
        - nextgram/ngram/model.py
        - nextgram/ngram/shards.py
        - nextgram/ngram/tables.py
        - nextgram/tensors/embeddings.py
        - nextgram/tensors/params.py
        - nextgram/tensors/store.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
      params:
        - networks
        - mixture
      outs:
        - artifacts/${key}/mixture.json
        - artifacts/results/${key}/mixture.json

  evaluate:
    foreach: ${corpora}
    do:
      cmd: python -m stages.evaluate ${key}
      deps:
        - artifacts/${key}/tokenizer.parquet
        - artifacts/${key}/ngrams
        - artifacts/${key}/models
        - artifacts/${key}/mixture.json
        - data/tokens/${key}
        - stages/_run.py
        - stages/evaluate.py
        - nextgram/base
        - nextgram/evaluate.py
        - nextgram/mixture.py
        - nextgram/model.py
        - nextgram/models.py
        - nextgram/corpus/normalize.py
        - nextgram/networks/config.py
        - nextgram/networks/model.py
        - nextgram/networks/network.py
        - nextgram/networks/params.py
        - nextgram/networks/rnn.py
        - nextgram/networks/transformer.py
        - nextgram/ngram/keys.py
        - nextgram/ngram/model.py
        - nextgram/ngram/shards.py
        - nextgram/ngram/tables.py
        - nextgram/tensors/embeddings.py
        - nextgram/tensors/params.py
        - nextgram/tensors/store.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
      params:
        - networks
      outs:
        - artifacts/results/${key}/evaluate.json

  generate:
    foreach: ${corpora}
    do:
      cmd: python -m stages.generate ${key}
      deps:
        - artifacts/${key}/tokenizer.parquet
        - artifacts/${key}/ngrams
        - artifacts/${key}/models
        - artifacts/${key}/mixture.json
        - artifacts/${key}/index
        - stages/_run.py
        - stages/generate.py
        - nextgram/base
        - nextgram/mixture.py
        - nextgram/model.py
        - nextgram/models.py
        - nextgram/sample_files.py
        - nextgram/sampler.py
        - nextgram/samples.py
        - nextgram/corpus/normalize.py
        - nextgram/networks/config.py
        - nextgram/networks/model.py
        - nextgram/networks/network.py
        - nextgram/networks/params.py
        - nextgram/networks/rnn.py
        - nextgram/networks/transformer.py
        - nextgram/ngram/keys.py
        - nextgram/ngram/model.py
        - nextgram/ngram/shards.py
        - nextgram/ngram/tables.py
        - nextgram/phrases/copying.py
        - nextgram/phrases/index.py
        - nextgram/tensors/embeddings.py
        - nextgram/tensors/params.py
        - nextgram/tensors/store.py
        - nextgram/tokens/tokenizer.py
      params:
        - networks
        - generate
      outs:
        - artifacts/${key}/samples
        - artifacts/results/${key}/generate.json

  describe:
    foreach: ${corpora}
    do:
      cmd: python -m stages.describe ${key}
      deps:
        - data/text/${key}
        - artifacts/${key}/tokenizer.parquet
        - data/tokens/${key}
        - artifacts/${key}/vocab.parquet
        - artifacts/${key}/ngrams
        - artifacts/${key}/index
        - stages/_run.py
        - stages/describe.py
        - nextgram/base
        - nextgram/evaluate.py
        - nextgram/model.py
        - nextgram/corpus/normalize.py
        - nextgram/corpus/text.py
        - nextgram/ngram/count.py
        - nextgram/ngram/estimate.py
        - nextgram/ngram/keys.py
        - nextgram/ngram/kneser_ney.py
        - nextgram/ngram/model.py
        - nextgram/ngram/params.py
        - nextgram/ngram/shards.py
        - nextgram/ngram/tables.py
        - nextgram/ngram/top.py
        - nextgram/phrases/copying.py
        - nextgram/phrases/index.py
        - nextgram/report/describe.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
        - nextgram/tokens/vocab.py
      outs:
        - artifacts/results/${key}/describe.json

  probe:
    foreach: ${corpora}
    do:
      cmd: python -m stages.probe ${key}
      deps:
        - artifacts/${key}/tokenizer.parquet
        - data/tokens/${key}
        - artifacts/${key}/vocab.parquet
        - artifacts/${key}/models
        - stages/_run.py
        - stages/probe.py
        - nextgram/base
        - nextgram/mixture.py
        - nextgram/model.py
        - nextgram/models.py
        - nextgram/corpus/normalize.py
        - nextgram/networks/config.py
        - nextgram/networks/model.py
        - nextgram/networks/network.py
        - nextgram/networks/params.py
        - nextgram/networks/probe.py
        - nextgram/networks/rnn.py
        - nextgram/networks/transformer.py
        - nextgram/ngram/keys.py
        - nextgram/ngram/model.py
        - nextgram/ngram/shards.py
        - nextgram/ngram/tables.py
        - nextgram/tensors/embeddings.py
        - nextgram/tensors/neighbors.py
        - nextgram/tensors/params.py
        - nextgram/tensors/store.py
        - nextgram/tokens/stream.py
        - nextgram/tokens/tokenizer.py
        - nextgram/tokens/vocab.py
      params:
        - networks
      outs:
        - artifacts/results/${key}/probe.json

  report:
    cmd: python -m stages.report
    deps:
      - artifacts/results
      - nextgram/report/templates
      - stages/_run.py
      - stages/report.py
      - nextgram/base
      - nextgram/display.py
      - nextgram/corpus/normalize.py
      - nextgram/report/charts.py
      - nextgram/report/metrics.py
      - nextgram/report/page.py
      - nextgram/report/ranking.py
      - nextgram/tokens/tokenizer.py
    params:
      - params.yaml:
    outs:
      - artifacts/report
    metrics:
      - artifacts/metrics.json:
          cache: false
