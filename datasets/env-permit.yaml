description: The receipt phase of environmental permit applications in a Dutch municipality
source:
  file: env_permit.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/env_permit.xes.gz
  checksum: sha256:c9ce6c68054ad2095f24802ceb98e1365c0d1945f1d7478385029410be32a3d5
credit: J.C.A.M. Buijs
doi: 10.4121/uuid:a07386a5-7be3-4367-9535-70bc9e77dbe6
licence: unknown
excluded:
  case:enddate: 'leakage: the date on which the application was closed'
  concept:instance: an identifier
literal: true
counts:
  cases: 1434
  events: 8577
  activities: 27
