# shellcheck shell=bash disable=SC2154
# Programs of Sheaf::distributed, for app/command_line_test.sh.

test_the_sample_learns_alone_and_on_ranks() {
  local sample=${mil%/*}/sheaf-data-parallel
  mil=$sample expect 0 out '^step 200 on 1 ranks: loss 0\.0'
  mil=$sample on 3 0 out '^step 200 on 3 ranks: loss 0\.0'
  [ "$(wc -l <out)" = 4 ]
}

test_no_rank_waits_for_one_that_has_ended() {
  local mil=${mil%/*}/sheaf-ending code=0
  on 3 0 err 'AllReduce: the ranks disagree: ranks 0-1 have Float32 .*; rank 2 has ended' early
  "$launch" 3 "$mil" failure >out 2>err || code=$?
  [ $code = 7 ]
  on 3 0 out '^sum 3$' child
  on 3 0 out '^sum 3$' own-mpi
  expect 0 out '^sum 1$' own-mpi
}

test_a_fault_that_no_call_reports_ends_the_job() {
  local mil=${mil%/*}/sheaf-ending
  on 2 1 err '^Sheaf: rank 1: no link$' watched
  [ "${SHEAF_REQUIRE_CUDA:-0}" = 1 ] || { echo "Skipped: a fault of NCCL needs a GPU" && return; }
  NCCL_NET=Socket on 2 1 err '^Sheaf: rank [01]: NCCL: ' cut
}
