"""The bill of an imported model: each of its passes, and the reloading between them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurotile.machine import Configuration
from neurotile.process.cost.bill import Bill, weighted

if TYPE_CHECKING:
    from neurotile.frontends.trained.model import ImportedModel


def model_bill(
    model: "ImportedModel",
    rows: Any,
    sample: float,
    after: Configuration | None,
    price: Callable[..., Bill],
) -> Bill:
    """`price` is `cost`, with the options that all passes share."""
    from neurotile.frontends.trained.usage import uses

    passes, bills = uses(model, rows), []
    if after is None and len(passes) > 1:  # the machine has run the model before
        after = passes[-1].config
    for use in passes:
        config, count, (name,) = use.config, len(use.volts), use.config.symbols.inputs
        first = price(config, {name: use.volts[0]}, sample, record=use.record, after=after)
        bills.append((first, 1.0))
        if use.settlings > 1:
            edges = (np.arange(count)[:, None] + [0, 0.999]).ravel() * sample
            steps = {name: (edges, use.volts.repeat(2, axis=0))}
            rest = price(config, steps, count * sample, record=use.record, after=config)
            rest = replace(rest, settling=count * rest.settling, readout=count * rest.readout)
            bills.append((rest, (use.settlings - 1) / count))
        after = config
    return weighted(*bills)
