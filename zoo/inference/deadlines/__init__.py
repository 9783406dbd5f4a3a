"""SLA rules: due times, the working-time calendar, pauses of the clock, and the risk of a breach."""
