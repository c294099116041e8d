"""Simulated responses to seven items at three sites, for the tutorial on `select`.

python analysis/example_survey.py > jobs/survey.csv
"""

import numpy as np
import pandas as pd

PARTIAL_CORRELATIONS = {
    ("sleep", "tired"): 0.40,
    ("tired", "focus"): 0.25,
    ("tired", "mood"): 0.20,
    ("mood", "interest"): 0.45,
    ("mood", "worry"): 0.25,
    ("worry", "restless"): 0.35,
    ("sleep", "worry"): 0.08,
}
SITE_MEANS = {"north": -0.6, "centre": 0.0, "south": 0.6}
ROW_COUNT = 600
THRESHOLDS = [-0.8, 0.2, 1.0, 1.8]
MISSING_FRACTION = 0.01
MISSING_CODE = 99


def main() -> None:
    """Print the survey as CSV."""
    rng = np.random.default_rng(2027)
    items = list(dict.fromkeys(item for pair in PARTIAL_CORRELATIONS for item in pair))
    precision = pd.DataFrame(np.eye(len(items)), items, items)
    for (first, second), value in PARTIAL_CORRELATIONS.items():
        precision.loc[first, second] = precision.loc[second, first] = -value
    sites = pd.Series(rng.choice(list(SITE_MEANS), ROW_COUNT))
    covariance = np.linalg.inv(precision)
    latent_variables = rng.multivariate_normal(np.zeros(len(items)), covariance, ROW_COUNT, method="cholesky")
    responses = 1 + np.digitize(latent_variables + sites.map(SITE_MEANS).to_numpy()[:, None], THRESHOLDS)
    responses[rng.random(responses.shape) < MISSING_FRACTION] = MISSING_CODE
    respondents = pd.DataFrame({"id": np.arange(1, ROW_COUNT + 1), "site": sites})
    print(respondents.join(pd.DataFrame(responses, columns=items)).to_csv(index=False), end="")


if __name__ == "__main__":
    main()
