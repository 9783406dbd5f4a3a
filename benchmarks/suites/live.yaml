description: When the open cases will end, as of four cut-offs in each of nine public logs
trials: 0
benchmarks:
  - logs:
      - helpdesk
      - sepsis
      - bpic12
      - bpic20-domestic
      - bpic20-international
      - servicenow
      - bpic15-1
      - bpic15-3
      - traffic-fines
    tasks: [remaining-time]
    models: [baseline, markov, lightgbm, auto]
    protocol: live
