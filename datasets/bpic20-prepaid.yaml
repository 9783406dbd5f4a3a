description: Prepaid travel costs at a Dutch university
source:
  file: PrepaidTravelCost.xes.gz
  url: https://data.4tu.nl/file/fb84cf2d-166f-4de2-87be-62ee317077e5/612068f6-14d0-4a82-b118-1b51db52e73a
  checksum: md5:b6ab8ee749e2954f09a4fef030960598
credit: B.F. van Dongen
doi: 10.4121/uuid:5d2fe5e1-f91f-4a3b-ad9b-9e4126870165
licence: CC BY-NC 4.0
family: bpic20
audit: true
counts:
  cases: 2099
  events: 18246
  activities: 29
