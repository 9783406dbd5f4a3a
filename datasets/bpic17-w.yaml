description: The work items of BPI Challenge 2017, with start and end times; not the full log
source:
  file: BPIC_2017_W.csv.gz
  url: https://github.com/AutomatedProcessImprovement/extraneous-activity-delays/raw/5f458b1cbb/inputs/real-life/BPIC_2017_W.csv.gz
  checksum: sha256:90da13bb6692a517b6033eea5d96aa10237a75976cff43b72f72588954a51fdb
credit: B.F. van Dongen
doi: 10.4121/uuid:5f3067df-f10b-45da-b98b-86ae4c7a310b
licence: 4TU General Terms of Use
family: bpic17
excluded:
  variant: 'leakage: it identifies the complete trace of the case'
  variant_index: 'leakage: it identifies the complete trace of the case'
resource_lengths: [100, 150, 200, 400, 600, 800, 1000, 1200, 1400, 1500, 2000]
