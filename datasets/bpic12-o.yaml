description: BPI Challenge 2012, the offer states only
source:
  file: BPI_Challenge_2012_O.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/BPI_Challenge_2012_O.xes.gz
  checksum: sha256:df5459ce29d83999221c4de1cf6538f9e963598b3b01ee2b0d4d4d50641749e1
credit: B.F. van Dongen
doi: 10.4121/uuid:3926db30-f712-4394-aebc-75976070e91f
licence: 4TU General Terms of Use
family: bpic12
