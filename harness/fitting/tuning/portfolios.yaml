# Written by `python -m benchmarks.tuning_portfolio`: the settings that a study tries first.
zoo.models.trees.lightgbm:LightGBM:
- encoding: default
  learning_rate: 0.097
  leaves: 18
  min_leaf: 39
  row_share: 0.92
  column_share: 0.3
  l2: 2.5
  category_smoothing: 12.0
  category_l2: 260.0
  min_category: 75
  extra_trees: false
- encoding: no-attributes
  learning_rate: 0.073
  leaves: 20
  min_leaf: 131
  row_share: 0.85
  column_share: 0.82
  l2: 0.33
  category_smoothing: 180.0
  category_l2: 98.0
  min_category: 21
  extra_trees: false
- encoding: no-attributes
  learning_rate: 0.09
  leaves: 47
  min_leaf: 5
  row_share: 0.58
  column_share: 0.98
  l2: 19.0
  category_smoothing: 54.0
  category_l2: 46.0
  min_category: 65
  extra_trees: true
- encoding: default
  learning_rate: 0.078
  leaves: 6
  min_leaf: 17
  row_share: 0.67
  column_share: 0.48
  l2: 8.6
  category_smoothing: 8.9
  category_l2: 36.0
  min_category: 8
  extra_trees: true
zoo.models.neural.lstm:Lstm:
- encoding: rich
  width: 64
  dropout: 0.52
  learning_rate: 0.005
  weight_decay: 0.059
  linear_up_to: 0.15
- encoding: no-attributes
  width: 64
  dropout: 0.28
  learning_rate: 0.023
  weight_decay: 0.39
  linear_up_to: 0.74
- encoding: no-attributes
  width: 64
  dropout: 0.43
  learning_rate: 0.0034
  weight_decay: 0.009
  linear_up_to: 0.97
- encoding: no-attributes
  width: 128
  dropout: 0.33
  learning_rate: 0.0047
  weight_decay: 0.73
  linear_up_to: 0.11
zoo.models.trees.lightgbm:LightGBMRegression:
- encoding: default
  learning_rate: 0.11
  leaves: 108
  min_leaf: 4
  row_share: 0.96
  column_share: 0.88
  l2: 5.7
  category_smoothing: 2.7
  category_l2: 10.0
  min_category: 49
  extra_trees: true
  linear_up_to: 0.07
- encoding: no-attributes
  learning_rate: 0.059
  leaves: 20
  min_leaf: 131
  row_share: 0.85
  column_share: 0.93
  l2: 0.33
  category_smoothing: 180.0
  category_l2: 98.0
  min_category: 21
  extra_trees: false
  linear_up_to: 0.1
- encoding: default
  learning_rate: 0.064
  leaves: 6
  min_leaf: 17
  row_share: 0.67
  column_share: 0.73
  l2: 8.6
  category_smoothing: 8.9
  category_l2: 36.0
  min_category: 8
  extra_trees: true
  linear_up_to: 0.016
- encoding: rich
  learning_rate: 0.05
  leaves: 13
  min_leaf: 2
  row_share: 0.6
  column_share: 0.86
  l2: 44.0
  category_smoothing: 30.0
  category_l2: 1.1
  min_category: 201
  extra_trees: true
  linear_up_to: 1.7
