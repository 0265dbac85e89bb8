"""What a design costs in area, energy and time."""
