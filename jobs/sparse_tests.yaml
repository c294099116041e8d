# Tests with fewer rows than variables, on the three models of Liu (2013).
title: Tests for sparse graphs, with fewer rows than variables
seed: 2027
variables: [100, 200]
scenario:
  - {label: Band, graph: {name: band, width: 2}, generator: {name: fixed_strength, strength: 0.6, decay: 0.5, plus: 1}}
  - {label: Hub, graph: {name: hub, run: 10, hubs: 1}, generator: {name: diagonal_shift, weight: 0.5, floor: 0.05}}
  - {label: Random, degree: 5, generator: {name: diagonal_shift, low: 0.4, high: 0.8, plus: 1, floor: 0.05}}
models: 20
replicates: 5
sample_size: 80
network: [{name: partial_gfc, label: GFC}, {name: partial_desparsified, label: desparsified}, {name: partial_auto, label: default}]
procedure: BH
alpha: 0.1
