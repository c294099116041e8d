# How much of the complete table's power is left with 5% of the cells blank?
title: What missing values cost
seed: 2027
variables: 16
degree: 3
generator: {name: fixed_strength, strength: 0.2}
models: 600
replicates: 1
sample_size: 350
distribution:
  - {name: gaussian, missing: [0, 0.05], label: Gaussian}
  - {name: student, dof: 3, missing: [0, 0.05], label: Student(3)}
  - {name: gaussian, margins: lognormal, missing: [0, 0.05], label: lognormal}
  - {name: gaussian, margins: likert, missing: [0, 0.05], label: Likert}
  - {name: gaussian, margins: zero_inflated, missing: [0, 0.05], label: zero-inflated}
network: {name: partial_auto, missing: [drop, impute], label: default}
procedure: BH
