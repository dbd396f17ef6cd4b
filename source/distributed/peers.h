// The inside of a Group, which is all that knows MPI.
#pragma once

#include <string>

#include "sheaf/distributed/group.h"
#include "sheaf/distributed/transport.h"

namespace sheaf::detail {

/// As it stands, a group of one.
class Peers {
 public:
  virtual ~Peers() = default;

  static Peers& Of(const Group& group) { return *group.peers_; }

  /// Throws if tensors on `device` cannot be exchanged.
  virtual void Check(const char* /*operation*/, Device /*device*/) const {}
  /// Collective on its first use for a GPU. Null in a group of one.
  virtual Transport* TransportOf(Device /*device*/) { return nullptr; }

  /// Waits for every rank, and gives the texts of all, or none if they are the same. Each
  /// collective starts with this, so ranks that make different calls still meet.
  virtual std::vector<std::string> Differences(const std::string& /*text*/) { return {}; }

  int rank = 0, size = 1, local_rank = 0, local_size = 1;
  int64_t calls = 0;  ///< How many collectives the ranks have agreed on.
};

/// The ranks of the launcher, or null if MPI is not needed. They are never destroyed.
Peers* JoinMpi();

/// In hexadecimal digits. Only a build with CUDA has it.
std::string UuidOf(Device gpu);

}  // namespace sheaf::detail
