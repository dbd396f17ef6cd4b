#!/usr/bin/env bash
# Runs a program on $1 ranks of this machine. They talk over its loopback, or with
# OMPI_MCA_btl=vader,self through shared memory. NCCL takes each rank for a machine of its own, so
# that they can share a GPU.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 NCCL_SOCKET_IFNAME=lo
export OMPI_MCA_btl=${OMPI_MCA_btl:-tcp,self}
# shellcheck disable=SC2016  # Each rank's shell expands these.
exec mpirun -np "$1" --oversubscribe --bind-to none --timeout 600 --mca pml ob1 \
  --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0 \
  bash -c 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@"' - "${@:2}"
