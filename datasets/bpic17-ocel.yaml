description: BPI Challenge 2017 as ocpa's object-centric log of loan applications and offers, by applications
source:
  file: BPI2017_ocpa.zip
  checksum: sha256:774a8d9a302043cbc37ab0d1a0da9f7bbc42ff10d50fdef642fec2d9497ae424
credit: B.F. van Dongen; converted by the authors of ocpa (github.com/ocpm/ocpa)
doi: 10.4121/uuid:5f3067df-f10b-45da-b98b-86ae4c7a310b
licence: 4TU General Terms of Use
family: bpic17
columns:
  object_type: application
excluded:
  EventID: an identifier
  CaseID: an identifier
  Accepted: 'leakage: recorded when the offer is created, decided later'
  Selected: 'leakage: recorded when the offer is created, decided later'
  CreditScore: 'leakage: set only for offers that are later selected'
  Action: 'leakage: Obtained marks, at its start, a work item that is never completed'
  start_timestamp: 'leakage: equals the timestamp of a work item that is never completed'
