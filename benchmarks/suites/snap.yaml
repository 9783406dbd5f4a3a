description: The six logs of the SNAP paper, on the published folds
paper: snap
trials: 0
# The paper's models are not trained on their validation rows.
refit: false
benchmarks:
  - logs: [bpic13-closed, env-permit, sepsis, bpic13-incidents, nasa, mip]
    tasks: [next-activity, remaining-time]
    models: [baseline, markov, random-forest, xgboost, lightgbm, lstm, transformer]
    protocol: cv5
  # As in the paper, snap is fitted on this task alone.
  - logs: [bpic13-closed, env-permit, sepsis, bpic13-incidents, nasa]
    tasks: [next-activity]
    models: [snap, "snap:style=list", "snap:activities=numbers"]
    protocol: cv5
  - logs: [mip]
    tasks: [next-activity]
    models: [snap, "snap:style=list", "snap:activities=numbers", "snap:utterances=false"]
    protocol: cv5
