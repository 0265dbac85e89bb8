import pytest

from neurotile.hw import SwimChain
from support.benches import run_bench


@pytest.mark.parametrize(("segments", "delay", "tests"), [(12, 25, 5), (9, 1, 3)])
def test_event_logic(tmp_path, segments, delay, tests):
    chain = SwimChain(segments=segments, delay=delay)
    assert len(run_bench("swim.py", tmp_path, chain, subject=(segments, delay))) == tests
