# shellcheck shell=bash
# Sourced by the batch scripts: finds mlpt, runs it on every task, and decides whether the job starts again.
set -euo pipefail

MLPT_HOME=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
export MLPT_HOME
[[ ! -x $MLPT_HOME/.venv/bin/mlpt ]] || export PATH=$MLPT_HOME/.venv/bin:$PATH
# Some versions of srun do not inherit sbatch's --cpus-per-task.
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}

say() { echo "mlpt: $*" >&2; }

refuse() {
    say "error: $*"
    exit 2
}

command -v mlpt >/dev/null ||
    refuse "mlpt is not installed. Run 'make install' in $MLPT_HOME, or submit from an environment that has it."

# has_option 'NAME|NAME' ARGS...: whether ARGS hold --NAME or --NAME=VALUE.
has_option() {
    local pattern="^--($1)(=|$)" word
    for word in "${@:2}"; do
        [[ ! $word =~ $pattern ]] || return 0
    done
    return 1
}

# train COMMAND ARGS...: run `mlpt COMMAND ARGS...` on every task, then end or requeue the job.
train() {
    # Beside the log, on the shared file system: every node writes the one, and the next start reads the other.
    export MLPT_OUTCOME_FILE=$PWD/mlpt-$SLURM_JOB_ID.status
    local failures_file=$PWD/mlpt-$SLURM_JOB_ID.failures limit=${MLPT_MAX_RESTARTS:-3}
    [[ $limit =~ ^(0|[1-9][0-9]*)$ ]] || refuse "MLPT_MAX_RESTARTS is '$limit'. Give a number, such as 3."
    local status=0 outcome failures
    failures=$(cat "$failures_file" 2>/dev/null) || failures=0

    say "job $SLURM_JOB_ID starts on $SLURM_JOB_NODELIST at $(date '+%F %T'), after ${SLURM_RESTART_COUNT:-0} restarts."
    rm -f "$MLPT_OUTCOME_FILE"
    run_tasks mlpt "$@" || status=$?
    outcome=$(cat "$MLPT_OUTCOME_FILE" 2>/dev/null) || outcome=crashed
    rm -f "$MLPT_OUTCOME_FILE" "$MLPT_OUTCOME_FILE".*

    ((status)) || outcome=finished
    if [[ $outcome != @(finished|refused) ]]; then
        case $(squeue --noheader --jobs="$SLURM_JOB_ID" --Format=State,PreemptTime) in
        # Slurm is cancelling or requeuing the job. A requeue from here would undo a scancel.
        COMPLETING* | CANCELLED*) outcome=stopped ;;
        # Slurm takes a job that ends within its grace time for failed, and would not restart it.
        RUNNING*[0-9]*) outcome=preempted ;;
        esac
    fi
    if [[ $outcome == crashed ]] && ((status == 128 + $(kill -l USR1))); then
        say "the time-limit signal came before training began. Ask for more --time, or a later --signal=USR1@SECONDS."
    fi
    if [[ $outcome == crashed ]] && ((failures < limit)); then
        echo $((failures + 1)) >"$failures_file"
        requeue "a task died or got stuck. Requeuing: restart $((failures + 1)) of at most $limit."
    fi
    rm -f "$failures_file" # an orderly end: only failures in a row count
    case $outcome in
    finished) exit 0 ;;
    refused) exit 2 ;;
    requeue) requeue "saved ahead of the time limit. Requeuing." ;;
    preempted) requeue "preempted. Requeuing." ;;
    stopped) say "stopped. Unless Slurm restarts the job, submit the same command to resume." ;;
    *) say "a task died or got stuck, with $limit restarts used up. Mend the cause, then submit the same command." ;;
    esac
    exit "$status"
}

run_tasks() {
    # Bound to one GPU each, a node's tasks could not reach their neighbours' memory, which NCCL needs.
    srun --kill-on-bad-exit=1 --gpu-bind=none "$@" &
    local srun=$! status
    # Once this shell ends, Slurm kills the tasks, so it must outlive TERM while they save.
    trap : TERM
    trap 'kill -USR1 "$srun" 2>/dev/null || :' USR1 # for --signal=B:USR1, which reaches only this shell
    while :; do
        wait "$srun" && status=0 || status=$?
        kill -0 "$srun" 2>/dev/null || return "$status" # a trap cuts `wait` short
    done
}

requeue() {
    say "$1"
    scontrol requeue "$SLURM_JOB_ID" || refuse "Slurm would not requeue the job. Submit the same command to resume."
    exit 0
}
