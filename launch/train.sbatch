#!/usr/bin/env bash
# Trains under Slurm, and requeues itself until the run is finished.
#
#     sbatch [SLURM OPTIONS] launch/train.sbatch DATA RUN [TRAIN OPTIONS]
#
# With --array, task N trains seed N in RUN/seed-N. relix is $RELIX, or else build/relix below the
# current folder, or else the one on the PATH.
#
#SBATCH --job-name=relix
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

if (($# < 2)) || [[ $1 == -* || $2 == -* || -z ${SLURM_JOB_ID:-} ]]; then
    echo "usage: sbatch [SLURM OPTIONS] train.sbatch DATA RUN [TRAIN OPTIONS]" >&2
    exit 2
fi
relix=${RELIX:-$(PATH=$PWD/build:$PATH command -v relix || echo relix)}
train=("$relix" train "$1" --out "$2")
job=$SLURM_JOB_ID
if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
    train=("$relix" train "$1" --out "$2/seed-$SLURM_ARRAY_TASK_ID" --seed "$SLURM_ARRAY_TASK_ID")
    job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
fi

# Stop a quarter of the time early, or five minutes if that is less, to write a checkpoint.
if end=$(date -d "$(SLURM_TIME_FORMAT=standard squeue -h -j "$job" -o %e)" +%s 2>/dev/null); then
    left=$((end - $(date +%s)))
    ((left > 0)) && train+=(--max-time $((left > 1200 ? left - 300 : left - left / 4)))
fi

# Ranks under srun get Slurm's whole grace time on pre-emption; under mpirun, about a second.
# srun does not inherit --cpus-per-task. Without it, the ranks share all the cores of the job.
if srun --mpi=list 2>&1 | grep -q pmix; then
    launch=(srun --mpi=pmix --wait=30 ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
elif [[ -n ${SLURM_NTASKS:-} ]]; then
    launch=(mpirun --bind-to none -np "$SLURM_NTASKS")
else
    launch=(mpirun --bind-to none --map-by ppr:1:node)
fi

# A trap runs only once the command has ended, so this script outlives the last checkpoint.
trap : TERM USR1
"${launch[@]}" "${train[@]}" "${@:3}"
status=$?

# A job that is no longer running was cancelled, or Slurm is requeueing it already; unless it ran
# into its time limit after all.
state=$(squeue -h -j "$job" -o '%T %r')
if [[ ($status == 75 && $state == RUNNING*) || ($status != 0 && $state == *TimeLimit) ]]; then
    scontrol requeue "$job" && exit 0
fi
exit "$status"
