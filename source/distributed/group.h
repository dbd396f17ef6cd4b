// The processes that a launcher started together. A call that takes a Group is *collective*: every
// rank makes it, in the same order and on one thread at a time. If the ranks make different calls,
// or one has bad arguments or has ended, all of them throw an Error that names them.
#pragma once

#include <string>

#include "sheaf/tensor/device.h"

namespace sheaf {

namespace detail {
class Peers;
}  // namespace detail

/// A cheap handle to some processes, which are its ranks.
class Group {
 public:
  /// All that mpirun or srun started. The first call starts MPI, unless the program has; a rank
  /// that then exits with another code than 0 ends the job. Without a launcher, or as its only
  /// rank, this process is a group of one, and MPI is not started. Throws under the launcher of
  /// another MPI, whose ranks would each do the whole job.
  static Group World();

  /// This process's number, from 0.
  int rank() const;
  /// The number of ranks.
  int size() const;

  /// This process's number among the ranks on its machine.
  int local_rank() const;
  /// The number of ranks on its machine.
  int local_size() const;

  /// The GPU of its local rank, which starts again at the first if it sees too few. Throws, saying
  /// why, if there is none.
  Device gpu() const;
  /// The UUID of that GPU. Ranks that share a GPU have the same, whatever number each sees it by.
  std::string gpu_id() const;

 private:
  friend class detail::Peers;

  explicit Group(detail::Peers& peers) : peers_(&peers) {}

  detail::Peers* peers_;
};

/// Throws unless every rank gives the same `value`, such as its flags or a checksum of its data.
/// The message starts with `what`, and has each value with its ranks.
void RequireSame(const std::string& what, const std::string& value, const Group& group);

}  // namespace sheaf
