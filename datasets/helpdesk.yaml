description: Tickets at the help desk of an Italian software company
source:
  file: Helpdesk.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/Helpdesk.xes.gz
  checksum: sha256:25382c2dff4ff2dbaf54cd58b25943bddf79d12ef4f416c2568aa73066c78092
credit: Mirko Polato
doi: 10.4121/uuid:0c60edf1-6f83-4e75-9367-4c63b3e9d5bb
licence: 4TU General Terms of Use
excluded:
  case:variant: 'leakage: it identifies the complete trace of the case'
  case:variant-index: 'leakage: it identifies the complete trace of the case'
counts:
  cases: 4580
  events: 21348
  activities: 14
