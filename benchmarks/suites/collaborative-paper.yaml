description: The five predictors of Calegari et al. with the paper's settings, beside its published scores
paper: collaborative
trials: 0
benchmarks:
  - logs: [collab-artificial1, collab-healthcare, collab-real4, collab-artificial5, collab-bpic13]
    protocol: collab-cv5
    tasks: [NE-NEPr, NE-NPaA, NE-NEPa, NE-NPaM, NE-NMPa, NE-NMPr, NV-PrT, NV-PaT, NV-TNE, NV-TNM, NV-NMPr, NV-NMPa, OB-P, OB-M]
    models:
      - baseline
      - random-forest:preset=calegari
      - xgboost:preset=calegari
      - lstm:preset=calegari
      - transformer:preset=calegari
      - gnn:preset=calegari
