# Each stage lists its data, then the code that it imports; a test keeps the lists true. DVC
# rewrites dvc.lock after every stage, and each entry slows that, so the shared packages, and those
# of the models in the stages that only read models, are listed whole.
#
# DVC cannot list a dependency for each network or corpus, so the stages that read them all depend
# on a folder: models/ or results/.
stages:
  ranks:
    cmd: python -m stages.ranks
    deps:
      - stages/_run.py
      - stages/ranks.py
      - nextgram/base
      - nextgram/download.py
      - nextgram/tokens
      - nextgram/tokenizing/params.py
      - nextgram/tokenizing/published.py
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
        - nextgram/tokens/normalize.py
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
        - nextgram/tokens
        - nextgram/corpus/text.py
        - nextgram/tokenizing/encode.py
        - nextgram/tokenizing/learn.py
        - nextgram/tokenizing/params.py
        - nextgram/tokenizing/published.py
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
        - nextgram/tokens
        - nextgram/corpus/text.py
        - nextgram/tokenizing/encode.py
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
        - nextgram/tokens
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
        - nextgram/tokens
        - nextgram/ngram/count.py
        - nextgram/ngram/estimate.py
        - nextgram/ngram/keys.py
        - nextgram/ngram/kneser_ney.py
        - nextgram/ngram/params.py
        - nextgram/ngram/shards.py
        - nextgram/ngram/tables.py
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
        - nextgram/tokens
        - nextgram/corpus/text.py
        - nextgram/phrases/build.py
        - nextgram/phrases/index.py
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
        - nextgram/tokens
        - nextgram/tensors/params.py
        - nextgram/tensors/windows.py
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
        - nextgram/tokens
        - nextgram/tensors/embeddings.py
        - nextgram/tensors/params.py
        - nextgram/tensors/store.py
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
      - nextgram/networks
      - nextgram/tensors
      - nextgram/tokens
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
        - nextgram/networks
        - nextgram/ngram
        - nextgram/tensors
        - nextgram/tokens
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
        - nextgram/networks
        - nextgram/ngram
        - nextgram/tensors
        - nextgram/tokens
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
        - nextgram/networks
        - nextgram/ngram
        - nextgram/phrases
        - nextgram/sample_files.py
        - nextgram/sampler.py
        - nextgram/samples.py
        - nextgram/tensors
        - nextgram/tokens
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
        - nextgram/ngram
        - nextgram/phrases
        - nextgram/tokens
        - nextgram/corpus/text.py
        - nextgram/report/describe.py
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
        - nextgram/neighbors.py
        - nextgram/networks
        - nextgram/ngram
        - nextgram/tensors
        - nextgram/tokens
        - nextgram/report/probe.py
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
      - nextgram/tokens
      - nextgram/report/charts.py
      - nextgram/report/metrics.py
      - nextgram/report/page.py
      - nextgram/report/ranking.py
    params:
      - params.yaml:
    outs:
      - artifacts/report
    metrics:
      - artifacts/metrics.json:
          cache: false
