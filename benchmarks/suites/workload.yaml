description: Weekly arrivals, closings and backlog, as of six Mondays in five ticket exports and three public logs
trials: 0
benchmarks:
  - logs:
      - jira-helpdesk
      - eclipse-bugs
      - github-secp256k1
      - nyc311-potholes
      - cran-queue
      - helpdesk
      - bpic20-domestic
      - bpic20-international
    tasks: [workload]
    models: [naive, monte-carlo, auto-ets, auto-theta, baseline, auto]
