"""Pictures. Each function returns a Matplotlib `Figure`, and leaves pyplot's state alone."""

from neurotile.plot._figure import save
from neurotile.plot.dynamics import bifurcation
from neurotile.plot.layout import floor_plan
from neurotile.plot.learning import handwriting, speech
from neurotile.plot.signals import activity, hearing, traces
from neurotile.plot.studies import calibration, study
from neurotile.plot.viewer import view

__all__ = [
    "activity",
    "bifurcation",
    "calibration",
    "floor_plan",
    "handwriting",
    "hearing",
    "save",
    "speech",
    "study",
    "traces",
    "view",
]
