#!/bin/bash
# Submit with: sbatch job.slurm. Add your site's --partition and --account here, or on that line.
#SBATCH --job-name=gms-hpc
#SBATCH --ntasks=4
#SBATCH --time=04:00:00
# Two minutes before the limit the job saves its work, requeues itself and goes on.
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append

exec @PYTHON@ -m gms_hpc slurm study.yaml -o results.h5 "$@"
