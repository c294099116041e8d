variables: 6
density: 0.4
models: 1
replicates: 20
sample_size: 40
network: partial
distribution: [gaussian, "plugins:draw_gaussian"]
procedure: [BH, {name: "plugins:threshold_partial", sweep: {cutoff: [0.1, 0.4]}}]
metrics: [{name: coverage, label: covered}, exact, "plugins:count_nonempty_selection", "plugins:count_with_offset"]
