# Does the default test hold on skewed margins when K is nearly singular?
title: The default test on nearly singular models
seed: 3
variables: 20
degree: 3
generator: [{name: diagonal_shift, floor: [0.01, 0.0001]}, cordoba]
models: 100
replicates: 5
sample_size: 300
distribution: [gaussian, {name: gaussian, margins: [lognormal, likert, zero_inflated]}, {name: student, dof: 4, margins: exponential}]
network: partial_auto
procedure: BH
