"""Temporary."""

from neurotile.cli._loading import (
    configuration_of,
    load_device,
    load_inputs,
    load_machine,
    load_source,
)
from neurotile.cli._options import (
    F,
    device_options,
    machine_options,
    options,
    result_options,
    run_options,
    seconds,
    seed_option,
    stimulus_options,
)
from neurotile.cli._runs import Run, prepare_run, summary

__all__ = [
    "F",
    "Run",
    "configuration_of",
    "device_options",
    "load_device",
    "load_inputs",
    "load_machine",
    "load_source",
    "machine_options",
    "options",
    "prepare_run",
    "result_options",
    "run_options",
    "seconds",
    "seed_option",
    "stimulus_options",
    "summary",
]
