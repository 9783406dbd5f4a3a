description: The suite collaborative with the paper's own features, those of ocpa, and all else equal
trials: 0
benchmarks:
  - logs: [collab-artificial1, collab-healthcare, collab-real4, collab-artificial5, collab-bpic13]
    protocol: collab-cv5
    tasks: [NE-NEPr, NE-NPaA, NE-NEPa, NE-NPaM, NE-NMPa, NE-NMPr, NV-PrT, NV-PaT, NV-TNE, NV-TNM, NV-NMPr, NV-NMPa, OB-P, OB-M]
    models:
      - baseline
      - random-forest:encoding=ocpa,refit_rows=5000,max_rows=8000
      - xgboost:encoding=ocpa,refit_rows=5000
      - lstm:encoding=ocpa,refit_rows=5000
      - transformer:encoding=ocpa,refit_rows=5000
      - gnn:encoding=ocpa,refit_rows=5000
