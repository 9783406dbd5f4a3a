description: Loan applications at a Dutch financial institute (BPI Challenge 2012)
source:
  file: BPI_Challenge_2012.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/BPI_Challenge_2012.xes.gz
  checksum: sha256:0429a18ed3d9dec715ee2e76c36114edfdec059f5bb765aa29458a267e74feac
credit: B.F. van Dongen
doi: 10.4121/uuid:3926db30-f712-4394-aebc-75976070e91f
licence: 4TU General Terms of Use
family: bpic12
# An approval records these four activities in any order, so any of them makes the outcome positive.
outcome:
  occurs: A_APPROVED|A_REGISTERED|A_ACTIVATED|O_ACCEPTED
counts:
  cases: 13087
  events: 262200
  activities: 36
