"""Forward filtering and backward sampling of a hidden Markov chain (Chib 1996).

Row t has the density ``staying[k, t]`` if it follows a row of the same state k, and ``entering[k, t]`` if it
follows another state. ``starts`` (steps,) marks where the chain begins afresh, with every state as likely.
"""

import numpy as np

from fleetlens.compute import kernel


@kernel
def filter_forward(
    staying: np.ndarray, entering: np.ndarray, transitions: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """p(state_t | y_≤t), (steps, K), and p(y_t | y_<t), (steps,)."""
    n_states, steps = staying.shape
    filtered, likelihoods = np.empty((steps, n_states)), np.empty(steps)
    arrivals = np.empty((n_states, n_states))
    for k in range(n_states):
        for j in range(n_states):
            arrivals[k, j] = 0.0 if j == k else transitions[j, k]
    for t in range(steps):
        total = 0.0
        for k in range(n_states):
            stays, enters = 1 / n_states, 0.0
            if t and not starts[t]:
                stays = filtered[t - 1, k] * transitions[k, k]
                for j in range(n_states):
                    enters += filtered[t - 1, j] * arrivals[k, j]
            filtered[t, k] = stays * staying[k, t] + enters * entering[k, t]
            total += filtered[t, k]
        likelihoods[t] = total
        for k in range(n_states):
            filtered[t, k] /= total
    return filtered, likelihoods


@kernel
def sample_backward(
    filtered: np.ndarray,
    staying: np.ndarray,
    entering: np.ndarray,
    transitions: np.ndarray,
    starts: np.ndarray,
    uniforms: np.ndarray,
) -> np.ndarray:
    """One path (steps,) from p(states | y), given a uniform number for each step."""
    steps, n_states = filtered.shape
    states, running = np.empty(steps, np.int64), np.empty(n_states)
    state = 0
    for t in range(steps - 1, -1, -1):
        is_last = t == steps - 1 or starts[t + 1]
        total = 0.0
        for k in range(n_states):
            weight = filtered[t, k]
            if not is_last:
                weight *= transitions[k, state]
                weight *= staying[state, t + 1] if k == state else entering[state, t + 1]
            total += weight
            running[k] = total
        state = 0
        while state < n_states - 1 and running[state] <= uniforms[t] * total:
            state += 1
        states[t] = state
    return states


@kernel
def smooth_backward(
    filtered: np.ndarray, staying: np.ndarray, entering: np.ndarray, transitions: np.ndarray
) -> np.ndarray:
    """p(state_t | y), (steps, K), for a chain that starts only once."""
    steps, n_states = filtered.shape
    smoothed, weights = np.zeros((steps, n_states)), np.empty(n_states)
    for k in range(n_states):
        smoothed[-1, k] = filtered[-1, k]
    for t in range(steps - 2, -1, -1):
        for later in range(n_states):
            total = 1e-300
            for k in range(n_states):
                density = staying[later, t + 1] if k == later else entering[later, t + 1]
                weights[k] = filtered[t, k] * transitions[k, later] * density
                total += weights[k]
            for k in range(n_states):
                smoothed[t, k] += weights[k] * (smoothed[t + 1, later] / total)
    return smoothed
