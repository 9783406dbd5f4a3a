description: A simulated order, packing and payment process (OCEL 2.0), by orders
source:
  file: order-management.json.gz
  checksum: sha256:806dd45d7f945b784e309741aad0de4104d5fe326a74f81d2b0e4d99c4e80346
credit: Benedikt Knopp and Wil M.P. van der Aalst
doi: 10.5281/zenodo.8428112
licence: CC BY 4.0
columns:
  object_type: orders
