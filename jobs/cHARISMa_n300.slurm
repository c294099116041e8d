#!/bin/bash
# The paper's study at n = 300 on cHARISMa. From the project's root, after `make install`:
#     sbatch [--account=proj_NNNN] jobs/cHARISMa_n300.slurm [--set KEY=VALUE]...
#SBATCH --job-name=gms-n300
#SBATCH --partition=rocky
#SBATCH --constraint=type_d
#SBATCH --ntasks=4
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append

exec .venv/bin/gms-hpc slurm jobs/paper.yaml --set sample_size=300 -o results/paper_n300.h5 "$@"
