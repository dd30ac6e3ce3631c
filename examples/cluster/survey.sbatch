#!/bin/sh
# Checks every node of the job and compares them. The job fails if any has a fault.
#
#   sbatch --nodes=16 --gpus-per-node=8 survey.sbatch [FOLDER]
#
# FOLDER must be shared between the nodes.
#SBATCH --job-name=gpuwhy
#SBATCH --exclusive
#SBATCH --ntasks-per-node=1
#SBATCH --time=10
folder=${1:-gpuwhy-$SLURM_JOB_ID}

# Unbound, so that every NUMA node is measured. One node's fault must not stop the others.
srun --cpu-bind=none --kill-on-bad-exit=0 --wait=0 gpuwhy check -o "$folder/" >/dev/null
gpuwhy compare "$folder" --format html --report "$folder/report.html"
gpuwhy compare "$folder"
