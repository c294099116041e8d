"""The correlations of jobs/market.csv: 30 simulated stocks, with factors for the market and for five sectors.

python analysis/market_model.py > jobs/market.csv
"""

import numpy as np
import pandas as pd

STOCKS_PER_SECTOR = 6


def main() -> None:
    """Print the correlation matrix as CSV."""
    rng = np.random.default_rng(2027)
    sectors = np.repeat(list("ABCDE"), STOCKS_PER_SECTOR)
    market_loadings = rng.uniform(0.3, 0.7, len(sectors))
    sector_loadings = rng.uniform(0.25, 0.6, len(sectors))
    sector_correlations = np.outer(sector_loadings, sector_loadings) * np.equal.outer(sectors, sectors)
    correlations = np.outer(market_loadings, market_loadings) + sector_correlations
    np.fill_diagonal(correlations, 1)
    names = [f"{sector}{index % STOCKS_PER_SECTOR + 1}" for index, sector in enumerate(sectors)]
    print(pd.DataFrame(correlations, names, names).to_csv(float_format="%.4f"), end="")


if __name__ == "__main__":
    main()
