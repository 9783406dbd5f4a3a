description: The tables of the SNAP paper, from snap and its three ablations on the six logs
paper: snap
trials: 0
# The paper's models are not trained on their validation rows.
refit: false
benchmarks:
  - logs: [bpic13-closed, env-permit, sepsis, bpic13-incidents, nasa]
    tasks: [next-activity]
    models: [snap, "snap:style=list", "snap:activities=numbers"]
    protocol: cv5
  - logs: [mip]
    tasks: [next-activity]
    models: [snap, "snap:style=list", "snap:activities=numbers", "snap:utterances=false"]
    protocol: cv5
