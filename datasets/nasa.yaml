description: Method calls in the unit tests of NASA's Crew Exploration Vehicle class
source:
  file: nasa.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/nasa.xes.gz
  checksum: sha256:c062219a4f605446ca49ec7ce13125dd77231c2bca649b3c19fc6320304f4bfb
credit: Maikel Leemans
doi: 10.4121/uuid:60383406-ffcd-441f-aa5e-4ec763426b76
licence: unknown
unit: seconds
excluded:
  case:swevent:type: 'leakage: how the test ended'
  apprun:nanotime: 'date proxy: it encodes absolute time'
counts:
  cases: 2566
  events: 73638
  activities: 94
