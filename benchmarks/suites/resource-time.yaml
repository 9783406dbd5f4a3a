description: When a resource is next active
benchmarks:
  # The first entry provides the champion: a survival model, which accounts for the idle time.
  - logs: [bpic13-incidents]
    tasks: [resource-next-time]
    protocol: live
    models: &models [baseline, "lightgbm:max_examples=20000"]
  - logs: [bpic13-incidents]
    tasks: [resource-next-time]
    protocol: temporal
    models: *models
  - logs: [bpic13-incidents]
    tasks: [resource-next-time]
    protocol: resource-prefix
    models: *models
