from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from clusterctl.workflows.rollout.order import Pace
from clusterctl.workflows.rollout.pacing import Pacing

small = st.integers(1, 6)


@given(st.lists(st.sampled_from("ABC"), min_size=1, max_size=30), small, small, small, st.data())
def test_every_node_gets_its_turn_within_the_limits(racks, batch, ahead, per_rack, data):
    pace = Pace(batch, ahead - 1, canary=data.draw(st.integers(0, 3)), per_rack=per_rack)
    rack_of = {f"n{number}": rack for number, rack in enumerate(racks)}
    pending, draining, acting, done = list(rack_of), [], [], []
    while pending or draining or acting:
        pacing = Pacing(pace, rack_of, done=len(done))
        draining += pacing.to_drain(pending, draining + acting)
        pending = [node for node in pending if node not in draining]
        acting += pacing.to_act_on(draining, acting)
        draining = [node for node in draining if node not in acting]
        assert len(acting) <= batch
        assert len(acting + draining) <= batch + pace.drain_ahead
        assert max(Counter(map(rack_of.get, acting)).values()) <= per_rack
        assert len(done) >= pace.canary or len(done + acting) <= pace.canary
        done.append(acting.pop(data.draw(st.integers(0, len(acting) - 1))))
    assert sorted(done) == sorted(rack_of)
