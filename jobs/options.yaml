# Do the options for rows hold together: transforms, clusters and missing values?
title: Transforms, clusters and missing values together
seed: 2027
variables: 10
degree: 3
generator: {name: fixed_strength, strength: 0.2}
models: 300
replicates: 1
sample_size: 360
distribution:
  - {name: gaussian, serial: 0.6, missing: [0, 0.05], label: AR(0.6)}
  - {name: student, dof: 4, serial: 0.6, missing: 0.05, label: Student AR(0.6)}
  - {name: gaussian, serial: 1, missing: 0.05, label: random walk}
  - {name: gaussian, serial: 0.4, cluster: 30, missing: 0.05, label: clusters}
network:
  - {name: partial_auto, cluster: true, missing: [drop, impute], label: as they are}
  - {name: partial_auto, cluster: true, missing: [drop, impute], transform: difference, label: difference}
  - {name: partial_auto, cluster: true, missing: [drop, impute], transform: prewhiten, label: prewhiten}
procedure: BH
metrics: coverage
