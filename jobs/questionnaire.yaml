# A questionnaire's network from five-point items, after Isvoranu and Epskamp (2023).
title: A questionnaire's network from five-point items
seed: 2027
variables: 20
degree: 4
graph: watts_strogatz
generator: {name: diagonal_shift, low: 0.2, high: 1, plus: 0.1, floor: 0.6}
models: 100
replicates: 1
sample_size: [150, 300, 600, 1200, 2500, 5000]
distribution: {name: gaussian, margins: likert, levels: 5, shift: 0.5, label: five-point items}
network: {name: partial_auto, label: default}
procedure:
  - {name: BH, label: default test}
  - {name: glasso, correlation: pearson, label: EBIC on Pearson}
  - {name: glasso, correlation: spearman, label: EBIC on Spearman}
  - {name: glasso, correlation: latent, label: EBIC on latent}
metrics: [exact, weight_correlation, weight_error, strength_correlation]
