# Named sets of settings, used as in `lightgbm:preset=kurowski`. A list is a grid to tune over, and
# its first value is the default.

# Kurowski et al., table III, trained on one sample per resource and scored length. The paper tests the best
# point of a grid, so `ensemble` is 1.
kurowski:
  random-forest:
    examples: scored-lengths
    ensemble: 1
    trees: [100, 50, 200, 300]
    depth: [0, 10, 20, 30]
    min_split: [2, 5, 10]
    min_leaf: [1, 2, 4]
    bootstrap: [true, false]
    column_share: 0.2
    max_leaves: 0
  lightgbm:
    examples: scored-lengths
    ensemble: 1
    encoding: default
    rounds: [100, 50, 200]
    depth: [0, 10, 20]
    learning_rate: [0.1, 0.05]
    row_share: [1.0, 0.8]
    column_share: [1.0, 0.8]
    patience: 0
    leaves: 31
    min_leaf: 20
    l2: 0.001
    category_smoothing: 10
    category_l2: 10
    min_category: 100
    extra_trees: false
  lstm: &network
    examples: scored-lengths
    encoding: default
    linear_up_to: 1.0
    width: 50
    layers: 2
    dropout: 0.2
    learning_rate: 0.001
    weight_decay: 0.001
    epochs: 200
    # An epoch here is at least 20 steps, so this patience is about as many steps as the paper's 20 epochs.
    patience: 5
    # A window and its context have 10 events, so a batch has 64 samples.
    window_rows: 5
    batch_rows: 640
  transformer:
    <<: *network
    width: 128
    heads: 4
    dropout: 0.1

# Calegari, Delgado, Peña and Rubio: one configuration for all tasks, trained on all non-test rows.
calegari:
  random-forest:
    encoding: ocpa
    class_weighting: balanced
    trees: 200
    min_leaf: 1
    column_share: 1.0
    column_rule: scikit-learn
    max_leaves: 0
    max_rows: 0
    linear_up_to: 1000000
    refit_rows: 1000000000
  xgboost:
    encoding: ocpa
    class_weighting: balanced
    regression_loss: squared
    rounds: 200
    patience: 0
    learning_rate: 0.05
    depth: 6
    min_leaf_weight: 1.0
    row_share: 0.8
    column_share: 0.8
    l2: 1.0
    category_split: 8
    bins: 256
    refit: true
  # The defaults of this architecture are the paper's sizes, losses, epochs and batch sizes.
  lstm: {architecture: calegari, class_weighting: none, refit: true}
  transformer: {architecture: calegari, class_weighting: none, refit: true}
  gnn: {architecture: calegari, class_weighting: balanced, refit: true}

# Oved et al.'s SNAP-B, with the settings of section 4.3 that were best on four of their six logs.
oved:
  snap:
    backbone: google-bert/bert-base-cased
    batch_size: 4
    max_batch_scale: 1.0
    learning_rate: 0.00001
    window: 10
    max_tokens: 512
    backbone_dropout: true
    warmup_steps: 0

# The training settings of each published baseline's own repository. Tax et al. and the rerun of DALSTM use the
# length of the longest case as the batch size, for which 32 substitutes.
paper:
  tax-lstm: &paper
    epochs: 500
    patience: 42
    plateau_epochs: 10
    batch_size: 32
    learning_rate: 0.002
    average_weights: false
  camargo-lstm:
    <<: *paper
    epochs: 200
    patience: 40
    embedding_size: 0
  process-transformer:
    epochs: 10
    batch_size: 12
    learning_rate: 0.001
    average_weights: false
  dalstm:
    <<: *paper
    patience: 20
    learning_rate: 0.001
