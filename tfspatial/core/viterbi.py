"""Viterbi's algorithm, where changing state has a cost and staying has none."""

import numpy as np
from numpy.typing import ArrayLike


def best_path(
    scores: np.ndarray, switch_costs: ArrayLike, slip_costs: np.ndarray | None = None
) -> np.ndarray:
    """The state at each step that gives the highest sum of scores, less the costs.

    Args:
        scores: `(steps, states)`.
        switch_costs: Broadcast to `(steps − 1, states)`. A change pays that of both its states.
        slip_costs: `(states − 1,)`: what a change to or from the next state may pay instead.
    """
    totals, leaders = scores.copy(), []
    costs = np.broadcast_to(np.asarray(switch_costs, totals.dtype), totals[1:].shape)
    for before, now, cost in zip(totals, totals[1:], costs, strict=False):
        leaders.append(leader := int((before - cost).argmax()))
        best = np.maximum(before, before[leader] - cost[leader] - cost)
        if slip_costs is not None:
            best[1:] = np.maximum(best[1:], before[:-1] - slip_costs)
            best[:-1] = np.maximum(best[:-1], before[1:] - slip_costs)
        now += best - before[leader]  # which keeps the totals small

    path = [state := int(totals[-1].argmax())]
    for step, leader in reversed(list(enumerate(leaders))):
        ways = [(state, 0.0), (leader, costs[step, leader] + costs[step, state])]
        if slip_costs is not None:
            beside = (k for k in (state - 1, state + 1) if 0 <= k <= len(slip_costs))
            ways += [(k, slip_costs[min(k, state)]) for k in beside]
        net = [totals[step, origin] - cost for origin, cost in ways]
        path.append(state := ways[net.index(max(net))][0])
    return np.array(path[::-1])
