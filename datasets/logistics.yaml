description: A simulated container logistics process (OCEL 2.0), by containers
source:
  file: logistics.sqlite
  url: https://github.com/ocpm/ocpa/raw/e953109f6421cbc5e0160e2f5bbed45265612b4d/sample_logs/ocel2/sqlite/logistics.sqlite
  checksum: sha256:344b35803426a3b29ede7897b95ec504b9c47b4c574cbe90cf9c86ce5a2428c4
credit: A sample log of ocpa (github.com/ocpm/ocpa)
licence: unknown
columns:
  object_type: Container
