description: Next activity and remaining time on three object-centric logs, with and without the graph of objects
trials: 0
benchmarks:
  - logs: [order-management, logistics, bpic17-ocel]
    tasks: [next-activity, remaining-time]
    models: [baseline, markov, lightgbm:encoding=ocpa, lightgbm, lstm, gnn, hetero-gnn]
    protocol: temporal
