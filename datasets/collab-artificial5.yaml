description: A simulated collaboration of four parties
source:
  file: collectivelog_artificial5_collab.xes
  url: https://github.com/dcalegar/ocpm-collab-ppm/raw/03ba350dd2279d1ed03298c4918e8cf772061c1a/data/logs/collectivelog_artificial5_collab.xes
  checksum: sha256:94790cf5186fb524b1fb5458c351f9a911b28af744ea8f13ba8ac8b9f74e6e00
credit: Delgado, Calegari, Espino, Ribero; simulated by Corradini, Re, Rossi, Tiezzi
doi: 10.1007/s44257-025-00031-8
licence: unknown
unit: seconds
excluded:
  msgInstanceId: an identifier
  collab:toParticipant: 'leakage: a send lacks its receiver exactly if the message is never received'
