"""Calibration through the host driver. docs/calibration.md describes the test patterns."""

from neurotile.learn.calibration.procedure import calibrate as calibrate
