description: Road traffic fines of an Italian police force
source:
  file: Road_Traffic_Fine_Management_Process.xes.gz
  url: https://data.4tu.nl/file/806acd1a-2bf2-4e39-be21-69b8cad10909/b234b06c-4d4f-4055-9f14-6218e3906d82
  checksum: md5:dc4cae9a592938af92932ca6c043baeb
credit: M. de Leoni, F. Mannhardt
doi: 10.4121/uuid:270fd440-1057-4fb9-89a9-b699b47990f5
licence: 4TU General Terms of Use
outcome:
  occurs: Send for Credit Collection
