"""How talkers move: a Kalman filter of azimuth and speed for each of three gaits.

A talker stands, walks steadily, or sways and turns. Every change of gait is predicted, and those
that end in one gait are then merged (the second-order generalised pseudo-Bayesian filter).

A belief is `(..., 6, gaits)`: each gait's probability; the mean azimuth and speed, in degrees and
degrees a second; the azimuth's variance, their covariance, and the speed's variance.
"""

import numpy as np

_PRIOR = np.array([0.6, 0.3, 0.1])
_CHANGES_PER_S = np.array([[0, 0.02, 0.02], [0.05, 0, 0.05], [0.3, 0.3, 0]])  # from, to
_FIRST_SPEED = np.array([0, 12.0, 30.0])  # the deviation of one who sets out
_ACCELERATION = np.array([0, 2.0, 600.0])  # its spectral density, in deg²/s³
_FIDGET = 0.3  # deg²/s
_SETTING_OUT_S = 0.7  # of a pause, in which one may set out unheard: later, it is someone else
_HORIZON_S = 5.0  # a longer pause takes nobody further

_GAITS = len(_PRIOR)
_MOVES = (_FIRST_SPEED > 0).astype(float)
_KEPT = np.outer(_MOVES, _MOVES)  # whether the speed outlasts the change
_FRESH = np.outer(1 - _MOVES, _FIRST_SPEED**2)
_NOISE = _KEPT * np.maximum.outer(_ACCELERATION, _ACCELERATION)
_LONGEST_S = np.where(_MOVES, _HORIZON_S, _SETTING_OUT_S)[:, None]


def first_belief(azimuth_deg: float, error_deg: float) -> np.ndarray:
    """Of a talker who has been heard once."""
    return np.stack(np.broadcast_arrays(_PRIOR, azimuth_deg, 0, error_deg**2, 0, _FIRST_SPEED**2))


def mean(belief: np.ndarray) -> np.ndarray:
    """The azimuth and the speed, `(..., 2)`."""
    return np.sum(belief[..., :1, :] * belief[..., 1:3, :], axis=-1)


def predicted(belief: np.ndarray, after_s: np.ndarray) -> np.ndarray:
    """`(n, 6, gaits)` after `(n,)` seconds, with a further axis for the gait that follows."""
    share, azimuth, speed, xx, xv, vv = belief.swapaxes(0, 1)[..., None]
    t = np.minimum(after_s, _HORIZON_S)[:, None, None]
    odds = _CHANGES_PER_S * np.minimum(t, _LONGEST_S) + np.eye(_GAITS)
    going = t * (1 + _KEPT) / 2  # one who stops does so at any time in between
    stopping = (1 - _KEPT) * (speed * t) ** 2 / 12
    spread = (_FRESH + _NOISE * t) * t**2 / 3 + _FIDGET * t + stopping
    parts = (
        share * odds / odds.sum(axis=-1, keepdims=True),
        azimuth + going * speed,
        _KEPT * speed,
        xx + 2 * going * xv + going**2 * vv + spread,
        _KEPT * (xv + going * vv) + (_FRESH + _NOISE * t) * t / 2,
        _KEPT * vv + _FRESH + _NOISE * t,
    )
    return np.stack(parts, axis=1)


def updated(
    prediction: np.ndarray, azimuth_deg: np.ndarray, error_deg: float
) -> tuple[np.ndarray, np.ndarray]:
    """The beliefs after measuring `(n,)` azimuths, and each one's likelihood per degree."""
    share, azimuth, speed, xx, xv, vv = prediction.swapaxes(0, 1)
    miss, variance = azimuth_deg[:, None, None] - azimuth, xx + error_deg**2
    share = share * np.exp(-0.5 * miss**2 / variance) / np.sqrt(2 * np.pi * variance) + 1e-200
    azimuth, speed = azimuth + xx / variance * miss, speed + xv / variance * miss
    xx, xv, vv = xx - xx**2 / variance, xv - xx * xv / variance, vv - xv**2 / variance
    total = share.sum(axis=1, keepdims=True)

    def merged(values: np.ndarray) -> np.ndarray:
        return np.sum(share / total * values, axis=1, keepdims=True)

    x, v = merged(azimuth), merged(speed)
    dx, dv, likelihood = azimuth - x, speed - v, total.sum(axis=2, keepdims=True)
    parts = total / likelihood, x, v, merged(xx + dx**2), merged(xv + dx * dv), merged(vv + dv**2)
    return np.concatenate(parts, axis=1), likelihood.ravel()
