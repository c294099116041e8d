# changed.h5 is this study as 0.2.0 ran it. The lasso's AUC, and KL under Student's law, have changed since.
variables: 6
density: 0.4
models: 2
sample_size: 40
replicates: 3
distribution: [gaussian, {name: student, dof: 5}]
network: partial
procedure: [BH, glasso]
metrics: [AUC, KL]
