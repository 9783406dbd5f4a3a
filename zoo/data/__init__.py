"""Event logs as sorted tables: parsing, forward scans, case status and viewpoints."""
