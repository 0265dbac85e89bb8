"""Policy gradient with a compatible critic (Sutton, McAllester, Singh and Mansour, 1999)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.scalars import positive
from neurotile.errors import ParameterError
from neurotile.models._estimators import measured

_LONGEST_STEP = 0.5  # of each weight


class PolicyGradient:
    """A soft-max policy over features, which climbs the gradient of its undiscounted return.

    The preference for each action in each state is `features @ weights`, which are attributes.

    Parameters
    ----------
    features
        `(states, actions, features)`, without a unit.
    weights
        The first weight of each feature, without a unit.
    rate
        The learning rate: the factor from the gradient to a step. No weight moves by more than 0.5
        in a step.
    """

    def __init__(self, features: ArrayLike, weights: ArrayLike, *, rate: float = 0.02) -> None:
        self.features, self._rate = floats("features", features), positive("rate", rate)
        if self.features.ndim != 3:
            raise ParameterError(
                f"features has shape {self.features.shape}; give (states, actions, features)"
            )
        self.weights = measured("weights", weights, self.features.shape[2:])

    def policy(self, *, preferences: ArrayLike | None = None) -> Floats:
        """The probabilities `(states, actions)`.

        Parameters
        ----------
        preferences
            What other hardware gave for `features @ weights`, without a unit.
        """
        own = self.features @ self.weights
        given = own if preferences is None else measured("preferences", preferences, own.shape)
        return np.asarray(softmax(given, axis=1))

    def partial_fit(
        self, episodes: Sequence[ArrayLike], *, preferences: ArrayLike | None = None
    ) -> Self:
        """Take one step.

        Parameters
        ----------
        episodes
            Each has a row for every move: the index of the state, that of the action, and the
            reward.
        preferences
            Those by which the actions were drawn, as for `policy`, without a unit.
        """
        runs, sizes = [floats("an episode", each) for each in episodes], self.features.shape[:2]
        if not runs or not all(
            run.shape[1:] == (3,) and all(np.isin(run[:, k], range(sizes[k])).all() for k in (0, 1))
            for run in runs
        ):
            raise ParameterError(
                f"give episodes of rows with a state below {sizes[0]}, an action below {sizes[1]} "
                "and a reward"
            )
        states, actions = np.vstack(runs)[:, :2].astype(int).T
        returns = np.concatenate([run[::-1, 2].cumsum()[::-1] for run in runs])
        usual = np.einsum("sa,saf->sf", self.policy(preferences=preferences), self.features)
        scores = self.features[states, actions] - usual[states]
        baseline = np.bincount(states, returns)[states] / np.bincount(states)[states]
        critic = np.linalg.lstsq(scores, returns - baseline, rcond=None)[0]
        step = self._rate * scores.T @ (scores @ critic) / len(runs)
        self.weights = self.weights + step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        return self
