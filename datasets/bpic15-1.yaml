description: Building permits of Dutch municipality 1 in BPI Challenge 2015
source:
  file: BPIC15_1.xes.gz
  url: https://github.com/ZhipengHe/Event-Logs-Profiling/raw/4b779b3488d6ec89a624ed6a50d0d83186fc9536/raw_data/bpic15_1.xes.gz
  checksum: sha256:36b6953d0669b6296acd11806bab4a5d07dd4812cdf8af1d53114c32ab0bdba1
credit: B.F. van Dongen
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
  cases: 1199
  events: 52217
  activities: 398
