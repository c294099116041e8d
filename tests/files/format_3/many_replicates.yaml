# The release of format 3 wrote many_replicates.h5 from this study, one_block.h5 with --set replicates=10000,
# and many_replicates_of_rows.h5 with --set network=kendall.
variables: 3
density: 0.5
models: 1
replicates: 10001
sample_size: 10
network: [partial, kendall]
procedure: BH
