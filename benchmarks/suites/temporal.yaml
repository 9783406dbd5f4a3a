description: Next activity and remaining time, forward in time, on twelve public logs
trials: 0
benchmarks:
  - logs:
      - bpic13-closed
      - env-permit
      - sepsis
      - helpdesk
      - bpic12-w-complete
      - bpic13-incidents
      - nasa
      - bpic20-domestic
      - bpic20-international
      - bpic15-1
      - bpic15-3
      - servicenow
    tasks: [next-activity, remaining-time]
    models: [baseline, markov, xgboost, lightgbm, lstm, auto]
    protocol: temporal
