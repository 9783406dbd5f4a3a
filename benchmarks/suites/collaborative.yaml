description: The fourteen collaborative tasks on five logs, with five predictors and the naive baseline
trials: 0
benchmarks:
  - logs: [collab-artificial1, collab-healthcare, collab-real4, collab-artificial5, collab-bpic13]
    protocol: collab-cv5
    tasks: [NE-NEPr, NE-NPaA, NE-NEPa, NE-NPaM, NE-NMPa, NE-NMPr, NV-PrT, NV-PaT, NV-TNE, NV-TNM, NV-NMPr, NV-NMPa, OB-P, OB-M]
    # The paper trains on all non-test rows. These models do too, on logs of up to `refit_rows` rows.
    models:
      - baseline
      - random-forest:refit_rows=5000,max_rows=8000
      - xgboost:refit_rows=5000
      - lstm:refit_rows=5000
      - transformer:refit_rows=5000
      - gnn:refit_rows=5000
