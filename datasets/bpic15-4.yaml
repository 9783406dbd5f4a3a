description: Building permits of Dutch municipality 4 in BPI Challenge 2015
source:
  file: BPIC15_4.xes.gz
  url: https://github.com/ZhipengHe/Event-Logs-Profiling/raw/4b779b3488d6ec89a624ed6a50d0d83186fc9536/raw_data/bpic15_4.xes.gz
  checksum: sha256:3da224254bcf2eae9e47254374b65104942ce3ce5e44062f52b75fb3b08a464e
credit: B.F. van Dongen
doi: 10.4121/uuid:679b11cf-47cd-459e-a6de-9ca614e25985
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
  cases: 1053
  events: 47293
  activities: 356
