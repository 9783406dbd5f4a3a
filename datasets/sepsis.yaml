description: Sepsis patients in a Dutch hospital
source:
  file: SEPSIS.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/SEPSIS.xes.gz
  checksum: sha256:1a8c8b91088dec44d3afc406d373968e9b47c4bbe643c8349ac0d32d96257190
credit: Felix Mannhardt
doi: 10.4121/uuid:915d2bfb-7e84-49ad-a286-dc35f063a460
licence: 4TU General Terms of Use
columns:
  resource: org:group
outcome:
  occurs: Return ER
literal: true
counts:
  cases: 1050
  events: 15214
  activities: 16
