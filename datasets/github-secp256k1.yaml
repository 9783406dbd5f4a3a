description: Timelines of the issues and pull requests of the GitHub repository bitcoin-core/secp256k1
source:
  file: github-secp256k1/timeline.csv
credit: github.com/bitcoin-data/github-metadata-backup-bitcoin-core-secp256k1
licence: unknown
raw_export: true
columns:
  case: number
  activity: event
  timestamp: created_at
  resource: actor_id
  end_activity: [closed, merged]
