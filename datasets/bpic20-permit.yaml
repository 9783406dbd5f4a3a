description: Travel permits at a Dutch university
source:
  file: PermitLog.xes.gz
  url: https://data.4tu.nl/file/db35afac-2133-40f3-a565-2dc77a9329a3/12b48cc1-18a8-4089-ae01-7078fc5e8f90
  checksum: md5:b6e9ff00d946f6ad4c91eb6fb550aee4
credit: B.F. van Dongen
doi: 10.4121/uuid:ea03d361-a7cd-4f5e-83d8-5fbdf0362550
licence: CC BY-NC 4.0
family: bpic20
audit: true
excluded:
  '*_[0-9]': 'leakage: it describes a later declaration or payment'
  '*_[0-9][0-9]': 'leakage: it describes a later declaration or payment'
counts:
  cases: 7065
  events: 86581
  activities: 51
