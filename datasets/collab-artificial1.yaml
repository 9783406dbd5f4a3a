description: A simulated collaboration of two parties
source:
  file: collectivelog_artificial1_collab.xes
  url: https://github.com/dcalegar/ocpm-collab-ppm/raw/03ba350dd2279d1ed03298c4918e8cf772061c1a/data/logs/collectivelog_artificial1_collab.xes
  checksum: sha256:7d55508b924ecd8c3cbc7412ae2e03abf9244f39edab7b13d7299e2c0f806de3
credit: Delgado, Calegari, Espino, Ribero; simulated by Corradini, Re, Rossi, Tiezzi
doi: 10.1007/s44257-025-00031-8
licence: unknown
unit: seconds
excluded:
  msgInstanceId: an identifier
