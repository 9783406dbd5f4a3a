description: Remaining time on the split of PGTNet's benchmark, for the logs that have published figures
trials: 0
benchmarks:
  - logs:
      - env-permit
      - bpic13-closed
      - helpdesk
      - sepsis
      - bpic12-o
      - bpic12-a
      - bpic12-w-complete
      - bpic13-incidents
      - bpic20-domestic
      - bpic20-international
      - bpic15-1
      - bpic15-3
      - bpic12-complete
      - bpic12-w
      - bpic12
      - traffic-fines
    tasks: [remaining-time]
    models: [baseline, auto]
    protocol: holdout
