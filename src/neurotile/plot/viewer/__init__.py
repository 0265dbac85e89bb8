"""Graphic control: a machine as one interactive HTML page. docs/view.md describes its use."""
