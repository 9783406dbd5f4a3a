description: A simulated collaboration of a visitor, a zoo and a bank
source:
  file: collectivelog_real4_collab.xes
  url: https://github.com/dcalegar/ocpm-collab-ppm/raw/03ba350dd2279d1ed03298c4918e8cf772061c1a/data/logs/collectivelog_real4_collab.xes
  checksum: sha256:69d90a6d02ec522d8f58abb8dddbcd22adb68bc25d6429e2992dbe4d7c697310
credit: Delgado, Calegari, Espino, Ribero; simulated by Corradini, Re, Rossi, Tiezzi
doi: 10.1007/s44257-025-00031-8
licence: unknown
unit: seconds
excluded:
  msgInstanceId: an identifier
