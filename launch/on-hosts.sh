#!/usr/bin/env bash
# Runs a relix command on the hosts of a file, which has lines such as "node1 slots=2": one rank for
# each slot, with the host's cores divided among its ranks as threads.
#
#     launch/on-hosts.sh HOSTFILE train DATA --out RUN [OPTIONS]
#
# Every host needs relix ($RELIX, or else build/relix) and DATA at the same paths, and ssh without a
# password. Open MPI's own OMPI_MCA_ variables pass further settings to mpirun.
set -euo pipefail

if (($# < 2)) || [[ ! -r $1 ]]; then
    echo "usage: $0 HOSTFILE COMMAND [OPTIONS], with a host file that can be read" >&2
    exit 2
fi
relix=${RELIX:-$(cd "$(dirname "$0")/.." && pwd)/build/relix}

# After a cut link mpirun waits for minutes, even once relix's watchdog has ended the ranks. With
# these it gives up after 60 s, which is sooner. Open MPI 4 and 5 name them differently.
for setting in time=30 intvl=5 probes=6; do
    for prefix in OMPI_MCA_oob_tcp PRTE_MCA_oob_tcp; do
        name=${prefix}_keepalive_${setting%=*}
        export "$name=${!name:-${setting#*=}}"
    done
done
exec mpirun --hostfile "$1" --bind-to none "$relix" "${@:2}"
