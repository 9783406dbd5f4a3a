description: Pothole reports to New York City's 311 service, with one row per report
source:
  file: nyc311-potholes/raw_311_export.csv.gz
credit: NYC Open Data (copy in github.com/harjotsandhu24/nyc-311-pothole-operations-dashboard)
licence: unknown
raw_export: true
