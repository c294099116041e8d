"""The names of the axes and arrays of a result file."""

# The axes that define which models are drawn.
# A study has at most one of `density` and `degree`, and either `graph` and `generator` or `scenario`.
POINT_AXES = ("variables", "density", "degree", "graph", "generator", "scenario")
# The axes along which one model is sampled and scored.
CELL_AXES = ("distribution", "sample_size", "network", "procedure", "alpha")
AXES = POINT_AXES + CELL_AXES
# The array of each metric's variance over the samples, which only a study of one model has.
VARIANCES = "variances"
# The array that counts the scored samples on which each metric has no value. Only a study with optional metrics has it.
UNDEFINED_COUNTS = "undefined_counts"
# The arrays that have an entry for each cell and metric.
METRIC_ARRAYS = ("metrics", VARIANCES, UNDEFINED_COUNTS)
# The values that describe each drawn model.
MODEL_STATISTICS = ("density_realised", "mean_abs", "min_eigenvalue", "repaired", "fill_in")
# True and false positives, and false and true negatives.
PAIR_OUTCOMES = ("TP", "FP", "FN", "TN")
