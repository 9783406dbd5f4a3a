description: When the open cases will end, in five raw exports of ticket and workflow systems
trials: 0
benchmarks:
  - logs: [jira-helpdesk, eclipse-bugs, github-secp256k1, nyc311-potholes, cran-queue]
    tasks: [remaining-time]
    models: [baseline, markov, lightgbm, auto]
    protocol: live
