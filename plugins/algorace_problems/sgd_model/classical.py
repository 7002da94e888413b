"""The classical Kalman filter, for h' = A h + noise of covariance Q, and x = C h + noise of R."""

from dataclasses import dataclass

import numpy as np

from algorace_problems.sgd_model.cells import Floats


@dataclass(frozen=True)
class System:
    A: Floats
    C: Floats
    Q: Floats
    R: Floats

    def compute_gain(self, covariance: Floats) -> Floats:
        """Return the Kalman gain for a state whose prior has this `covariance`."""
        cross_covariance = self.C @ covariance
        return np.linalg.solve(cross_covariance @ self.C.T + self.R, cross_covariance).T.astype(
            np.float64
        )

    def filter(
        self, observations: Floats, mean: Floats, covariance: Floats, drifts: Floats | None = None
    ) -> Floats:
        """Return each state's posterior mean, from a prior `mean` and `covariance` on the first.

        `drifts[t]` is a known term in the transition from step t to the next.
        """
        means = []
        for step, observation in enumerate(observations):
            gain = self.compute_gain(covariance)
            means.append(mean + gain @ (observation - self.C @ mean))
            mean = self.A @ means[-1] + (0 if drifts is None else drifts[step])
            covariance = self.A @ (covariance - gain @ self.C @ covariance) @ self.A.T + self.Q
        return np.array(means)

    def compute_steady_covariance(self) -> Floats:
        """Return the steady-state covariance of the state's prediction error."""
        from scipy.linalg import solve_discrete_are

        return solve_discrete_are(self.A.T, self.C.T, self.Q, self.R)

    def compute_predictor(self) -> dict[str, Floats]:
        """Return the steady-state predictor, as weights of `kalman`."""
        gain = self.A @ self.compute_gain(self.compute_steady_covariance())
        return {"A": self.A - gain @ self.C, "B": gain, "C": self.C}
