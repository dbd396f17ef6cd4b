// The collectives of MPI and of NCCL that Sheaf uses. They only move bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sheaf/tensor/device.h"

namespace sheaf::detail {

/// Rank r's part of some memory is the bytes from `at[r]` up to `at[r + 1]`.
struct Parts {
  int64_t SizeOf(int rank) const { return at[rank + 1] - at[rank]; }

  std::vector<int64_t> at = {0};
};

/// The most that goes into one call of MPI, which counts in 32 bits.
inline constexpr int64_t kMostBytes = 1 << 26;

/// Moves the memory of one device. A GPU's moves are queued with the calling thread's other work.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Sends each rank its part of `from`, which has up to kMostBytes. What all the ranks send to
  /// this one goes into `to`, end to end.
  virtual void Deal(const char* from, const Parts& parts, char* to) = 0;
  /// Each rank has its own part of `bytes`, and gets the others.
  virtual void Share(char* bytes, const Parts& parts) = 0;
  virtual void Broadcast(char* bytes, int64_t size, int root) = 0;
};

/// Collective, through `host`. The result must be destroyed while every rank is doing so.
std::unique_ptr<Transport> OpenNccl(Device device, int rank, int size, Transport& host);

}  // namespace sheaf::detail
