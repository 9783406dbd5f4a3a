description: Building permits of Dutch municipality 2 in BPI Challenge 2015
source:
  file: BPIC15_2.xes.gz
  url: https://github.com/ZhipengHe/Event-Logs-Profiling/raw/4b779b3488d6ec89a624ed6a50d0d83186fc9536/raw_data/bpic15_2.xes.gz
  checksum: sha256:ef2bf981d262a0dbdaefe6bf33241ed297a792fed2c60f22714a190a71d4f226
credit: B.F. van Dongen
doi: 10.4121/uuid:63a8435a-077d-4ece-97cd-2c76d394d99c
licence: 4TU General Terms of Use
family: bpic15
excluded:
  case:endDate: 'leakage: the end of the case'
  case:last_phase: 'leakage: the phase in which the case ended'
  case:caseStatus: 'leakage: the status at export time'
  dateFinished: 'leakage: it may be written after its event'
  planned: 'leakage: it may be written after its event'
  case:IDofConceptCase: 'leakage: it can be assigned later in the case'
  case:SUMleges: 'probable leakage: the total of the fees'
  case:requestComplete: 'probable leakage: it is settled during the case'
audit: true
counts:
  cases: 832
  events: 44354
  activities: 410
