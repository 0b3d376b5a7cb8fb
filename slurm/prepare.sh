#!/bin/bash
#SBATCH --job-name=mlpt-prepare
#SBATCH --array=0-3
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=32
#SBATCH --mem=128G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%A_%a.log
#
# sbatch slurm/prepare.sh [ARGS of `mlpt prepare`]
#
# The jobs of the array share the work through the output's folder, so any number of them will do. After a failure
# or the time limit, submit the same command again. Inputs in ARGS replace the default manifest.
source "${MLPT_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh"

# One connection for each download. Xet would open dozens from each of the workers.
export HF_HUB_DISABLE_XET=${HF_HUB_DISABLE_XET:-1}

has_option 'mono|parallel|documents|manifest' "$@" || set -- --manifest "$MLPT_HOME/manifests/100lang.yaml" "$@"
exec mlpt prepare --out data/100lang "$@"
