description: International travel declarations at a Dutch university
source:
  file: InternationalDeclarations.xes.gz
  url: https://data.4tu.nl/file/91fd1fa8-4df4-4b1a-9a3f-0116c412378f/d45ee7dc-952c-4885-b950-4579a91ef426
  checksum: md5:1ec65e046f70bb399cc6d2c154cd615a
credit: B.F. van Dongen
doi: 10.4121/uuid:2bbf8f6a-fc50-48eb-aa9e-c4ea5ef7e8c5
licence: CC BY-NC 4.0
family: bpic20
excluded:
  case:AdjustedAmount: 'probable leakage: the amount after its review'
counts:
  cases: 6449
  events: 72151
  activities: 34
