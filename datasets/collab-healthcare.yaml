description: A simulated collaboration of a patient, a gynecologist, a laboratory and a hospital
source:
  file: collectivelog_healthcare_collab.xes
  url: https://github.com/dcalegar/ocpm-collab-ppm/raw/03ba350dd2279d1ed03298c4918e8cf772061c1a/data/logs/collectivelog_healthcare_collab.xes
  checksum: sha256:e63890dbed9932c6f4b77f033e33ca73503b5fb38285bdc67b0c9c76ac5dbf08
credit: Delgado, Calegari, Espino, Ribero; simulated by Corradini, Re, Rossi, Tiezzi
doi: 10.1007/s44257-025-00031-8
licence: unknown
unit: seconds
excluded:
  msgInstanceId: an identifier
  collab:toParticipant: 'leakage: a send lacks its receiver exactly if the message is never received'
