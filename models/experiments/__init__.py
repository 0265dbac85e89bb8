"""The papers' experiments, a module each. `neurotile reproduce` prints and draws them."""
