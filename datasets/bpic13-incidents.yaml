description: Incidents at Volvo IT (BPI Challenge 2013)
source:
  file: bpi_challenge_2013_incidents.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/bpi_challenge_2013_incidents.xes.gz
  checksum: sha256:4ab65ba053938b064bf0fea4ec79c6b7114af074805b0d5e306bf14ef1cd0e8c
credit: Ward Steeman
doi: 10.4121/uuid:500573e6-accc-4b0c-9576-aa5468b10cee
licence: 4TU General Terms of Use
literal: true
counts:
  cases: 7554
  events: 65533
  activities: 13
resource_lengths: [10, 20, 30, 40, 50, 75, 100, 125, 150]
