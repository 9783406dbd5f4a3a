description: Applications for EU agricultural payments in Germany (BPI Challenge 2018)
source:
  file: BPI Challenge 2018.xes.gz
  url: https://data.4tu.nl/file/443451fd-d38a-4464-88b4-0fc641552632/cd4fd2b8-6c95-47ae-aad9-dc1a085db364
  checksum: md5:66e54ddaa6b50d81a0166766d6f7a5d4
credit: B.F. van Dongen, F. Borchert
doi: 10.4121/uuid:3301445f-95e8-4ff0-98a4-901f1f204972
licence: CC0
audit: true
resource_lengths: [100, 150, 200, 400, 600, 800, 1000, 1200, 1400, 1500, 2000]
