#include <nccl.h>

#include <optional>

#include "sheaf/distributed/transport.h"
#include "sheaf/distributed/watchdog.h"
#include "sheaf/tensor/cuda/stream.cuh"
#include "sheaf/tensor/fail.h"

namespace sheaf::detail {
namespace {

std::string CauseOf(ncclResult_t result) {
  return std::string(ncclGetErrorString(result)) + ": " + ncclGetLastError(nullptr);
}

void CheckNccl(ncclResult_t result) {
  if (result != ncclSuccess) Fail("NCCL", CauseOf(result));
}

/// After a fault of the network, NCCL's kernels wait for ever, and only this call tells of it.
std::string AsynchronousFaultOf(ncclComm_t communicator) {
  ncclResult_t state = ncclSuccess;
  if (const ncclResult_t asked = ncclCommGetAsyncError(communicator, &state); asked != ncclSuccess)
    state = asked;
  return state == ncclSuccess ? "" : "NCCL: " + CauseOf(state);
}

class Nccl final : public Transport {
 public:
  Nccl(Device device, int rank, int size, Transport& host)
      : device_(device), rank_(rank), size_(size) {
    const cuda::Stream selected(device);
    ncclUniqueId id = {};
    if (rank == 0) CheckNccl(ncclGetUniqueId(&id));
    host.Broadcast(id.internal, sizeof id.internal, 0);
    CheckNccl(ncclCommInitRank(&communicator_, size, id, rank));
    watchdog_.emplace(rank, [this] { return AsynchronousFaultOf(communicator_); });
  }

  ~Nccl() override {
    const cuda::Selection selected(device_);
    cudaDeviceSynchronize();
    watchdog_.reset();
    ncclCommDestroy(communicator_);
  }

  void Deal(const char* from, const Parts& parts, char* to) override {
    const int64_t own = parts.SizeOf(rank_);
    WithEachRank([&](int peer, cudaStream_t stream) {
      Send(from + parts.at[peer], parts.SizeOf(peer), peer, stream);
      Receive(to + peer * own, own, peer, stream);
    });
  }

  void Share(char* bytes, const Parts& parts) override {
    WithEachRank([&](int peer, cudaStream_t stream) {
      if (peer == rank_) return;
      Send(bytes + parts.at[rank_], parts.SizeOf(rank_), peer, stream);
      Receive(bytes + parts.at[peer], parts.SizeOf(peer), peer, stream);
    });
  }

  void Broadcast(char* bytes, int64_t size, int root) override {
    const cuda::Stream stream(device_);
    CheckNccl(ncclBroadcast(bytes, bytes, size, ncclChar, root, communicator_, stream));
  }

 private:
  /// NCCL makes one collective of the sends and receives in a group.
  template <class Pair>
  void WithEachRank(const Pair& pair) {
    const cuda::Stream stream(device_);
    CheckNccl(ncclGroupStart());
    for (int peer = 0; peer < size_; ++peer) pair(peer, stream);
    CheckNccl(ncclGroupEnd());
  }

  void Send(const char* bytes, int64_t size, int peer, cudaStream_t stream) {
    if (size != 0) CheckNccl(ncclSend(bytes, size, ncclChar, peer, communicator_, stream));
  }

  void Receive(char* bytes, int64_t size, int peer, cudaStream_t stream) {
    if (size != 0) CheckNccl(ncclRecv(bytes, size, ncclChar, peer, communicator_, stream));
  }

  Device device_;
  int rank_, size_;
  ncclComm_t communicator_ = nullptr;
  std::optional<Watchdog> watchdog_;
};

}  // namespace

std::unique_ptr<Transport> OpenNccl(Device device, int rank, int size, Transport& host) {
  return std::make_unique<Nccl>(device, rank, size, host);
}

}  // namespace sheaf::detail
