description: The suite snap's three small logs, with every model tuned on one budget
# Each Optuna study stops at `trials` or `time_budget`, whichever is reached first.
trials: 10
time_budget: 60
# The paper's models are not trained on their validation rows.
refit: false
benchmarks:
  - logs: [bpic13-closed, env-permit, sepsis]
    tasks: [next-activity]
    models: [baseline, markov, random-forest, xgboost, lightgbm, lstm, transformer, snap]
    protocol: cv5
