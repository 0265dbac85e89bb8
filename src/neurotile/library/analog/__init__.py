"""The parts of an analog computer, from neurons and filters: sums, functions and integrators."""
