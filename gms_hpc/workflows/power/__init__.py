"""`gms_hpc.power`: the sample size that finds a fraction of the edges."""
