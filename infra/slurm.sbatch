#!/usr/bin/env bash
# Runs a job file on GPU nodes. Submit it from a shared folder, with memetrics[gpu,identify] on the PATH:
#     sbatch infra/slurm.sbatch JOB.toml
# The nodes need NVIDIA driver 580 or newer, and a T4 or a newer card. If no GPU works, the job stops and says why.
# If the time runs out, submit it again: finished work is skipped.
# `memetrics jobs`, `logs` and `cancel` work from the login node.
#SBATCH --job-name=memetrics
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=04:00:00
set -euo pipefail

job=${1:?usage: sbatch slurm.sbatch JOB.toml}
scheduler_file=$PWD/scheduler-$SLURM_JOB_ID.json
trap 'jobs -p | xargs -r kill; rm -f "$scheduler_file"' EXIT

# Anyone who can reach a Dask scheduler can run code as you. On a shared network, set up TLS: docs/clusters.md.
dask scheduler --port 0 --dashboard-address :0 --scheduler-file "$scheduler_file" &
for _ in $(seq 120); do
    [ -s "$scheduler_file" ] && break
    sleep 1
done
# Some versions of srun do not inherit --cpus-per-task, and would leave one core to feed all of a node's GPUs.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    dask cuda worker --scheduler-file "$scheduler_file" --nthreads 2 --resources GPU=1 &

# Not `memetrics submit`: the allocation ends when this script does.
memetrics run "$job" --scheduler "$scheduler_file"
