description: The four published baselines, on the logs and splits of their published figures
trials: 0
# The published models were not trained on their validation rows.
refit: false
benchmarks:
  - logs: [bpic13-closed, env-permit, helpdesk]
    tasks: [next-activity]
    models: [baseline, tax-lstm, camargo-lstm, process-transformer]
    protocol: cv5
  - logs: [helpdesk, bpic12-o, bpic20-domestic]
    tasks: [remaining-time]
    models: [baseline, dalstm]
    protocol: holdout
