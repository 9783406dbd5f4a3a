description: BPI Challenge 2012, completed work items only
source:
  file: BPI_Challenge_2012_W_Complete.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/BPI_Challenge_2012_W_Complete.xes.gz
  checksum: sha256:ba8f37897ca61f3da49ea48a97591ccfc8ba7079de421e025c00b2d8ecaa5190
credit: B.F. van Dongen
doi: 10.4121/uuid:3926db30-f712-4394-aebc-75976070e91f
licence: 4TU General Terms of Use
family: bpic12
