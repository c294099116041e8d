# qgraph's search by BIC among the graphs of the lasso's path, each refitted with no penalty.
model_search <- function(sample, gamma = 0) {
  qgraph::ggmModSelect(cor(sample), nrow(sample), gamma = gamma, stepwise = FALSE, verbose = FALSE)$graph
}
