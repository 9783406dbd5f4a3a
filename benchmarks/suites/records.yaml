description: auto on the twelve benchmark logs and the field's four tasks, and on MIP, on the published folds
trials: 0
benchmarks:
  - logs: &logs
      - bpic13-closed
      - env-permit
      - sepsis
      - bpic13-incidents
      - nasa
      - helpdesk
      - bpic12-o
      - bpic12-a
      - bpic12-w-complete
      - bpic12-complete
      - bpic12-w
      - bpic12
    tasks: [next-activity, next-time, remaining-time, suffix]
    models: [baseline, auto]
    protocol: cv5
  - logs: [mip]
    tasks: [next-activity]
    models: [baseline, auto]
    protocol: cv5
  - logs: *logs
    tasks: [next-time, remaining-time]
    models: [lightgbm]
    protocol: cv5
