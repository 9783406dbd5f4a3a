description: Building permits of Dutch municipality 5 in BPI Challenge 2015
source:
  file: BPIC15_5.xes.gz
  url: https://github.com/ZhipengHe/Event-Logs-Profiling/raw/4b779b3488d6ec89a624ed6a50d0d83186fc9536/raw_data/bpic15_5.xes.gz
  checksum: sha256:86a302c013dfaff28448149604fce91402f48f4d8bf01f0ea49058741c6c02f8
credit: B.F. van Dongen
doi: 10.4121/uuid:b32c6fe5-f212-4286-9774-58dd53511cf8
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
  cases: 1156
  events: 59083
  activities: 389
