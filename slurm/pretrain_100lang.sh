#!/bin/bash
# Pretrain on 100+ languages in fp16, one task for each GPU. ARGS are those of `mlpt pretrain`, and win
# over the defaults below. docs/how-to/run-on-a-cluster.md says more.
#
#   sbatch [--partition=NAME] [--nodes=N] slurm/pretrain_100lang.sh [ARGS]
#
#SBATCH --job-name=mlpt-pretrain
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=6G
#SBATCH --time=24:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --output=mlpt-%j.log
#SBATCH --open-mode=append

# Slurm runs a copy of this file, but knows where the original is.
original=$(squeue --noheader --jobs="${SLURM_JOB_ID:?submit this script with sbatch}" --format=%o)
[[ -f ${MLPT_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh ]] || MLPT_HOME=$(dirname "${original%%.sh *}")/..
source "${MLPT_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

defaults=(--recipe 100lang --out runs/100lang --deepspeed_config "$MLPT_HOME/ds_configs/fp16.json")
if ! has_option 'data|mono|parallel|manifest' "$@"; then
    [[ -d data/100lang ]] ||
        refuse "$PWD/data/100lang does not exist. Make it with 'sbatch slurm/prepare.sh', or give --data DATA."
    defaults+=(--data data/100lang)
fi
train pretrain "${defaults[@]}" "$@"
