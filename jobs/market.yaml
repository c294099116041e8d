# A market's spanning tree, after Kalyagin, Koldanov, Koldanov and Pardalos (2020). For its threshold graph, add
# --set 'target={name: threshold, above: 0.3}' --set procedure=H
title: The structure of a market under heavy tails
seed: 2027
scenario: {label: 30 stocks, generator: {name: correlation, file: market.csv}}
models: 1
replicates: 2000
sample_size: [60, 125, 250, 500, 1000]
distribution: [{name: gaussian, label: Gaussian}, {name: student, dof: 3, label: Student(3)}]
network: [pearson, fechner, kendall]
target: tree
procedure: tree
