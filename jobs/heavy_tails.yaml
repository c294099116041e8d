# Which methods keep their error level as the tails grow?
title: Which tests hold under heavy tails?
seed: 2025
variables: 20
density: 0.2
models: 200
replicates: 25
distribution:
  - {name: student, dof: [30, 10, 5, 4, 3, 2]}
  - {name: mixture, share: [0, 0.1, 0.25, 0.5, 0.75, 1], dof: 3}
sample_size: [100, 300]
network: [partial, partial_tyler, partial_auto, pearson, kendall, fechner]
procedure: BH
