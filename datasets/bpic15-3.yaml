description: Building permits of Dutch municipality 3 in BPI Challenge 2015
source:
  file: BPIC15_3.xes.gz
  url: https://github.com/ZhipengHe/Event-Logs-Profiling/raw/4b779b3488d6ec89a624ed6a50d0d83186fc9536/raw_data/bpic15_3.xes.gz
  checksum: sha256:cef19fb2d87fc585dff2843ea2c0cd84ae6626ff67d653e2156d8c991d5a4772
credit: B.F. van Dongen
doi: 10.4121/uuid:ed445cdd-27d5-4d77-a1f7-59fe7360cfbe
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
counts:
  cases: 1409
  events: 59681
  activities: 383
