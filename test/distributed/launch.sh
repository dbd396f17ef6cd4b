#!/usr/bin/env bash
# Runs a program on $1 ranks of this machine, which talk over its loopback. NCCL takes each rank for
# a machine of its own, so that they can share a GPU.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 NCCL_SOCKET_IFNAME=lo
# shellcheck disable=SC2016  # Each rank's shell expands these.
exec mpirun -np "$1" --oversubscribe --bind-to none --timeout 600 --mca pml ob1 --mca btl tcp,self \
  --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0 \
  bash -c 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@"' - "${@:2}"
