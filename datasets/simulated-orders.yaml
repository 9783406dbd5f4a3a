description: A simulated order process with credit checks, rework and reminders
simulation:
  process: orders
  cases: 1500
outcome:
  occurs: Reject order
