description: Closed problems at Volvo IT (BPI Challenge 2013)
source:
  file: BPI_Challenge_2013_closed_problems.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/BPI_Challenge_2013_closed_problems.xes.gz
  checksum: sha256:986e957b46bcc7d1b91f2044cd21b7d194feb351123bf96b3099d08ac252e420
credit: Ward Steeman
doi: 10.4121/uuid:c2c3b154-ab26-4b31-a0e8-8f2350ddac11
licence: 4TU General Terms of Use
excluded:
  case:variant: 'leakage: it identifies the complete trace of the case'
  case:variant-index: 'leakage: it identifies the complete trace of the case'
counts:
  cases: 1487
  events: 6660
  activities: 7
