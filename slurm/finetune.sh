#!/bin/bash
# Fine-tune a pretrained model in fp16, one task for each GPU. ARGS are those of `mlpt finetune`, and win
# over the defaults below. docs/how-to/run-on-a-cluster.md says more.
#
#   sbatch [--partition=NAME] slurm/finetune.sh --parallel train.en train.sw [ARGS]
#
#SBATCH --job-name=mlpt-finetune
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=6G
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --output=mlpt-%j.log
#SBATCH --open-mode=append

# Slurm runs a copy of this file, but knows where the original is.
original=$(squeue --noheader --jobs="${SLURM_JOB_ID:?submit this script with sbatch}" --format=%o)
[[ -f ${MLPT_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh ]] || MLPT_HOME=$(dirname "${original%%.sh *}")/..
source "${MLPT_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

train finetune --init runs/100lang --out runs/finetune --deepspeed_config "$MLPT_HOME/ds_configs/fp16.json" "$@"
