"""Running work on MPI ranks. No other package imports mpi4py."""
