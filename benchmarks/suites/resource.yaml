description: What a resource does next; our default beside the sixteen pairs of Kurowski et al.
paper: resource
# One trial runs every model with its defaults. With --trials N, the presets search the paper's grids.
trials: 1
# Every model is tested as it was validated.
refit: false
benchmarks:
  - logs: [bpic13-incidents, bpic17, bpic18, bpic19]
    tasks: [resource-next-activity]
    protocol: resource-prefix
    models:
      - baseline
      - lightgbm:max_examples=20000
      # Our features, trained only on the paper's samples.
      - lightgbm:examples=scored-lengths
      - random-forest:preset=kurowski,encoding=seq-only
      - random-forest:preset=kurowski,encoding=scap
      - random-forest:preset=kurowski,encoding=s2g
      - random-forest:preset=kurowski,encoding=s2gr
      - lightgbm:preset=kurowski,encoding=seq-only
      - lightgbm:preset=kurowski,encoding=scap
      - lightgbm:preset=kurowski,encoding=s2g
      - lightgbm:preset=kurowski,encoding=s2gr
      - lstm:preset=kurowski,encoding=seq-only
      - lstm:preset=kurowski,encoding=scap
      - lstm:preset=kurowski,encoding=s2g
      - lstm:preset=kurowski,encoding=s2gr
      - transformer:preset=kurowski,encoding=seq-only
      - transformer:preset=kurowski,encoding=scap
      - transformer:preset=kurowski,encoding=s2g
      - transformer:preset=kurowski,encoding=s2gr
