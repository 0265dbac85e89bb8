"""A real process: cells of transistors, their figures, and what a design costs."""
