description: LightGBM and the LSTM with their defaults, and with 5, 10 and 20 trials of one study
benchmarks:
  - logs: [bpic13-closed, env-permit, sepsis, helpdesk, bpic20-domestic]
    tasks: [next-activity, remaining-time]
    models:
      - lightgbm
      - lightgbm:trials=5
      - lightgbm:trials=10
      - lightgbm:trials=20
      - lightgbm:trials=20,ensemble=1
      - lstm
      - lstm:trials=5
      - lstm:trials=10
      - lstm:trials=20
      - lstm:trials=20,ensemble=1
    protocol: temporal
