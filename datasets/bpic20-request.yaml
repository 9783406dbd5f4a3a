description: Requests for payment at a Dutch university
source:
  file: RequestForPayment.xes.gz
  url: https://data.4tu.nl/file/a6f651a7-5ce0-4bc6-8be1-a7747effa1cc/7b1f2e56-e4a8-43ee-9a09-6e64f45a1a98
  checksum: md5:2eb4dd20e70b8de4e32cc3c239bde7f2
credit: B.F. van Dongen
doi: 10.4121/uuid:895b26fb-6f25-46eb-9e48-0dca26fcd030
licence: CC BY-NC 4.0
family: bpic20
audit: true
counts:
  cases: 6886
  events: 36796
  activities: 19
