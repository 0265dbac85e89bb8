"""Steps a second of a learning rule: write all of one tile's weights, and read its outputs.

python benchmarks/steps.py [--against CHECKOUT] [--rounds 5]
"""

import argparse
import time

import common

STEPS = 200


def rate(way, device, outputs, inputs):
    """Through `Driver.update` and `measure`, or through a `SignedLayer`."""
    import numpy as np

    import neurotile as nt
    from neurotile.host import connect

    rng, chips = np.random.default_rng(0), getattr(nt.Device, device)()
    weights, x = rng.normal(0, 0.1, (STEPS, outputs, inputs)), rng.uniform(0, 0.3, inputs)
    if way == "layer":
        from neurotile.learn import SignedLayer

        layer = SignedLayer(weights[0], inputs=1, outputs=2, device=chips)

        def step(new):
            layer.write(new)
            return layer(x)
    else:
        net = nt.Network()
        y = net.population("y", outputs, threshold=-2.0)
        net.connect(net.input("x", inputs), y, np.ones((outputs, inputs)))
        driver = connect(config := nt.compile(net), device=chips)
        settings, code = config.settings(), config.machine.synapse.gains
        places = np.flatnonzero(code.decode(settings.weights) == 1)

        def step(new):
            settings.weights.flat[places] = code.encode(new).ravel()
            driver.update(settings)
            return driver.measure({"x": x[None]}, 2e-4)

    for new in weights[:50]:
        step(new)
    return STEPS / common.timed(lambda: [*map(step, weights)], time.process_time)[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    common.add_against(parser)
    common.add_rounds(parser, 5)
    options = parser.parse_args()
    common.one_core_libraries()
    print(common.hardware())
    processes = common.checkouts(options.against)
    for device in ("ideal", "typical"):
        for shape in ((16, 62), (4, 4)):
            ways = [(name, "driver") for name in processes] + [(common.OURS, "layer")]
            for name, way in ways:
                rounds = range(options.rounds if name == common.OURS else 1)
                best = max(processes[name].call(rate, way, device, *shape) for _ in rounds)
                print(f"{device:8} {shape!s:9} {way:7} {name:14} {best:7,.0f} a second", flush=True)
