description: Loan applications at a Dutch financial institute (BPI Challenge 2017)
source:
  file: BPI Challenge 2017.xes.gz
  url: https://data.4tu.nl/file/34c3f44b-3101-4ea9-8281-e38905c68b8d/f3aec4f7-d52c-4217-82f4-57d719a8298c
  checksum: md5:10b37a2f78e870d78406198403ff13d2
credit: B.F. van Dongen
doi: 10.4121/uuid:5f3067df-f10b-45da-b98b-86ae4c7a310b
licence: 4TU General Terms of Use
family: bpic17
excluded:
  EventID: an identifier
  OfferID: an identifier
  Accepted: 'leakage: recorded when the offer is created, decided later'
  Selected: 'leakage: recorded when the offer is created, decided later'
  CreditScore: 'leakage: set only for offers that are later selected'
counts:
  cases: 31509
  events: 1202267
  activities: 66
resource_lengths: [100, 150, 200, 400, 600, 800, 1000, 1200, 1400, 1500, 2000]
