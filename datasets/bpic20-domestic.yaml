description: Domestic travel declarations at a Dutch university
source:
  file: DomesticDeclarations.xes.gz
  url: https://data.4tu.nl/file/6a0a26d2-82d0-4018-b1cd-89afb0e8627f/6eeb0328-f991-48c7-95f2-35033504036e
  checksum: md5:6a78c39491498363ce4788e0e8ca75ef
credit: B.F. van Dongen
doi: 10.4121/uuid:3f422315-ed9d-4882-891f-e180b5b4feb5
licence: CC BY-NC 4.0
family: bpic20
counts:
  cases: 10500
  events: 56437
  activities: 17
