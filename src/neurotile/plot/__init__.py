"""Pictures. Each function returns a Matplotlib `Figure`, and leaves pyplot's state alone."""

from neurotile.plot._figure import save
from neurotile.plot.layout import floor_plan
from neurotile.plot.signals import activity, hearing, traces
from neurotile.plot.studies import calibration, study

__all__ = ["activity", "calibration", "floor_plan", "hearing", "save", "study", "traces"]
