artifacts:
  frankenstein-ngram:
    path: frankenstein/ngrams
    type: model
    labels:
      - frankenstein
      - ngram
  frankenstein-rnn:
    path: frankenstein/models/rnn
    type: model
    labels:
      - frankenstein
      - rnn
  frankenstein-transformer:
    path: frankenstein/models/transformer
    type: model
    labels:
      - frankenstein
      - transformer
  verdict-ngram:
    path: verdict/ngrams
    type: model
    labels:
      - verdict
      - ngram
  verdict-rnn:
    path: verdict/models/rnn
    type: model
    labels:
      - verdict
      - rnn
  verdict-transformer:
    path: verdict/models/transformer
    type: model
    labels:
      - verdict
      - transformer
plots:
  - frankenstein-loss:
      x: step
      y:
        frankenstein/models/rnn/loss.csv: valid_loss
        frankenstein/models/transformer/loss.csv: valid_loss
  - verdict-loss:
      x: step
      y:
        verdict/models/rnn/loss.csv: valid_loss
        verdict/models/transformer/loss.csv: valid_loss
