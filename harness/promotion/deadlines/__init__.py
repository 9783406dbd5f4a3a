"""Backtests of deadline risks: on replayed daily worklists, and on worklists that were issued earlier."""
