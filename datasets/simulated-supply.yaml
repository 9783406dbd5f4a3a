description: A simulated collaboration of a buyer, a supplier and a carrier
simulation:
  process: supply
  cases: 150
