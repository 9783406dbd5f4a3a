description: Daily snapshots of the packages in CRAN's submission queue
source:
  file: cran-queue/daily_snapshots.csv.gz
credit: R-hub (github.com/r-hub/cransays)
licence: unknown
raw_export: true
columns:
  case: package,version
