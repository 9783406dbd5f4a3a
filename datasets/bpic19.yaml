description: Purchase order items of a coatings company (BPI Challenge 2019)
source:
  file: BPI_Challenge_2019.xes
  url: https://data.4tu.nl/file/35ed7122-966a-484e-a0e1-749b64e3366d/864493d1-3a58-47f6-ad6f-27f95f995828
  checksum: md5:4eb909242351193a61e1c15b9c3cc814
credit: B.F. van Dongen
doi: 10.4121/uuid:d06aff4b-79f0-45e6-8ec8-e19730c248f1
licence: CC BY 4.0
excluded:
  case:Purchasing Document: "date proxy: it correlates with the case's start time"
counts:
  cases: 251734
  events: 1595923
  activities: 42
resource_lengths: [100, 150, 200, 300, 400, 500, 600, 700, 800]
