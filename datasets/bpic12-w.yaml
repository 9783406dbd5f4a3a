description: BPI Challenge 2012, the work items only
source:
  file: BPI_Challenge_2012_W.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/BPI_Challenge_2012_W.xes.gz
  checksum: sha256:28c979fc3f43b6a274011a266072faa4898621580109e813732b476f17bf07d7
credit: B.F. van Dongen
doi: 10.4121/uuid:3926db30-f712-4394-aebc-75976070e91f
licence: 4TU General Terms of Use
family: bpic12
