# unchanged.h5 is this study as 0.2.0 ran it. No number in it has changed since.
variables: 6
density: 0.4
models: 2
sample_size: 40
replicates: 3
network: [partial, kendall]
procedure: [BH, "rival:ridge"]
metrics: [AUC, KL]
