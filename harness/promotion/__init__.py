"""Champion promotion, backtests against the champion, and monitoring."""
