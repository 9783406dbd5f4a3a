description: BPI Challenge 2012, the application states only
source:
  file: BPI_Challenge_2012_A.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/BPI_Challenge_2012_A.xes.gz
  checksum: sha256:0a49c35d444b81133bb1209050a80ee41330fc13a72b89d07562a03818063ce7
credit: B.F. van Dongen
doi: 10.4121/uuid:3926db30-f712-4394-aebc-75976070e91f
licence: 4TU General Terms of Use
family: bpic12
