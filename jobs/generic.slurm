#!/bin/bash
# Any study on any site. From the project's root, after `make install`:
#     sbatch [--partition=P --account=A --ntasks=N --time=T] jobs/generic.slurm STUDY -o FILE.h5 [--set KEY=VALUE]...
#SBATCH --job-name=gms-hpc
#SBATCH --ntasks=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append

exec .venv/bin/gms-hpc slurm "$@"
