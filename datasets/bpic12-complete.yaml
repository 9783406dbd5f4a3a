description: BPI Challenge 2012, completed events only
source:
  file: BPI_Challenge_2012_Complete.xes.gz
  url: https://github.com/ERamaM/PredictiveMonitoringDatasets/raw/0190735ef440cb444111fee45d469feb31a5d1bc/raw_datasets/BPI_Challenge_2012_Complete.xes.gz
  checksum: sha256:ef9cd22367682efe5ab039b0acdf6e44447590b5e4d8a472bf60cd64c25b0085
credit: B.F. van Dongen
doi: 10.4121/uuid:3926db30-f712-4394-aebc-75976070e91f
licence: 4TU General Terms of Use
family: bpic12
