"""Differential equations and linear filters, as programs for the machine."""
