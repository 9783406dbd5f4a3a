description: Simulated conversations with a support bot, whose next step the simulated user asks for in words
simulation:
  process: chat
  cases: 300
