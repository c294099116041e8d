variables: 6
density: [0, 0.4]
models: 3
replicates: 5
sample_size: 60
network: [partial, kendall]
procedure: [BH, glasso, "plugins:threshold_partial"]
metrics: [{name: AUC, label: area}, KL, coverage, "plugins:count_edges"]
