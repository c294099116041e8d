# An estimator of our own against the usual rivals, with n below and above N.
seed: 2026
variables: [50, 100, 200]
degree: 3
graph: [erdos_renyi, band, hub, cluster]
generator: {name: diagonal_shift, weight: 0.3, floor: 0.2}
models: 10
sample_size: [40, 400]
replicates: 2
network: [{name: partial_desparsified, label: desparsified}, {name: partial_gfc, label: GFC}]
procedure:
  - BH
  - {name: glasso, penalty: ebic, label: glasso EBIC}
  - {name: glasso, penalty: cv, label: glasso CV}
  - {name: glasso, penalty: stars, label: glasso StARS}
  - {name: mb, penalty: stars, label: MB StARS}
  - {name: "shrinkage:thresholded", sweep: {cut: [2, 2.5, 3, 3.5, 4]}, label: Ours}
metrics: [AUC, AP, frobenius, KL, seconds]
