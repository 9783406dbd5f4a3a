description: Briefly tuned models, on simulated data; needs no download
trials: 2
benchmarks:
  - logs: [simulated-orders]
    tasks: [next-activity, remaining-time]
    models: [baseline, markov, random-forest, xgboost, lightgbm, lstm, transformer, auto]
    protocol: temporal
  - logs: [simulated-supply]
    tasks: [NE-NPaA, NV-PaT]
    models: [baseline, lightgbm, gnn]
    protocol: temporal
