"""Graphic control: a machine as one interactive HTML page. docs/view.md describes its use."""

from neurotile.plot.viewer.page import Page, view

__all__ = ["Page", "view"]
