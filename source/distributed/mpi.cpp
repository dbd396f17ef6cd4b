#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <numeric>
#include <thread>

#include "sheaf/distributed/peers.h"
#include "sheaf/tensor/fail.h"
#include "sheaf/tensor/host.h"
#include "sheaf/tensor/timeline.h"

namespace sheaf::detail {
namespace {

constexpr bool kNcclBuilt = SHEAF_NCCL_BUILT != 0;

/// MPI's own wait would take a core for as long as another rank is at work.
void Await(MPI_Request request) {
  using namespace std::chrono_literals;
  const auto patience = std::chrono::steady_clock::now() + 50ms;
  for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;) {
    if (std::chrono::steady_clock::now() > patience) std::this_thread::sleep_for(200us);
  }
}

/// What some parts have of the kMostBytes from `first` on, as MPI takes it.
struct Window {
  Window(const Parts& parts, int64_t first) {
    const auto inside = [&](int64_t at) {
      return static_cast<int>(std::clamp<int64_t>(at - first, 0, kMostBytes));
    };
    for (size_t rank = 0; rank + 1 < parts.at.size(); ++rank) {
      starts.push_back(inside(parts.at[rank]));
      counts.push_back(inside(parts.at[rank + 1]) - starts.back());
    }
  }

  std::vector<int> starts, counts;
};

/// A fault of MPI itself ends the job, by its default handler.
class MpiPeers final : public Peers, Transport {
 public:
  MpiPeers() {
    int is_started = 0, threading = 0;
    MPI_Initialized(&is_started);
    owns_mpi_ = is_started == 0;
    if (owns_mpi_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
    MPI_Comm_dup(MPI_COMM_WORLD, &all_);
    MPI_Comm_rank(all_, &rank);
    MPI_Comm_size(all_, &size);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(all_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_size(machine, &local_size);
    MPI_Comm_free(&machine);
    LeaveAtExit();
  }

  void Check(const char* operation, Device device) const override {
    if (!device.is_cuda() || size == 1) return;
    if (!kNcclBuilt)
      Fail(operation, "tensors on a GPU need NCCL, which was not found when Sheaf was built");
    if (nccl_ && device != gpu_)
      Fail(operation, "the tensor is on ", device, ", but this rank exchanges through ", gpu_);
    RefuseCapture(operation, device, "wait for the other ranks");
  }

  Transport* TransportOf(Device device) override {
    if (size == 1) return nullptr;
    if (!device.is_cuda()) return this;
    if constexpr (kNcclBuilt) {
      if (!nccl_) {
        nccl_ = OpenNccl(gpu_ = device, rank, size, *this);
        LeaveAtExit();  // Again, to come before the CUDA runtime's own handler.
      }
    }
    return nccl_.get();
  }

  std::vector<std::string> Differences(const std::string& text) override {
    // The highest hash and the lowest. They are signed, as some MPIs compare all integers so.
    const auto hash = static_cast<int64_t>(std::hash<std::string>()(text));
    std::array<int64_t, 2> ends = {hash, ~hash};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, ends.data(), 2, MPI_INT64_T, MPI_MAX, all_, &request);
    Await(request);
    if (ends[0] == ~ends[1]) return {};

    const int64_t length = std::ssize(text);
    Parts parts{std::vector<int64_t>(size + 1)};
    MPI_Allgather(&length, 1, MPI_INT64_T, &parts.at[1], 1, MPI_INT64_T, all_);
    std::partial_sum(parts.at.begin(), parts.at.end(), parts.at.begin());
    std::string joined(parts.at.back(), ' ');
    joined.replace(parts.at[rank], length, text);
    Share(joined.data(), parts);
    std::vector<std::string> texts(size);
    for (int r = 0; r < size; ++r) texts[r] = joined.substr(parts.at[r], parts.SizeOf(r));
    return texts;
  }

 private:
  void Deal(const char* from, const Parts& parts, char* to) override {
    const Window sent(parts, 0);
    std::vector<int> counts(size, sent.counts[rank]), starts(size);
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    MPI_Alltoallv(from, sent.counts.data(), sent.starts.data(), MPI_BYTE, to, counts.data(),
                  starts.data(), MPI_BYTE, all_);
  }

  void Share(char* bytes, const Parts& parts) override {
    for (int64_t first = 0; first < parts.at.back(); first += kMostBytes) {
      const Window window(parts, first);
      MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, bytes + first, window.counts.data(),
                     window.starts.data(), MPI_BYTE, all_);
    }
  }

  void Broadcast(char* bytes, int64_t count, int root) override {
    for (int64_t first = 0; first < count; first += kMostBytes)
      MPI_Bcast(bytes + first, static_cast<int>(std::min(count - first, kMostBytes)), MPI_BYTE,
                root, all_);
  }

  void LeaveAtExit() {
    if (owns_mpi_)
      on_exit([](int code, void* self) { static_cast<MpiPeers*>(self)->Leave(code); }, this);
  }

  /// A rank that has failed must not wait for the others. One that is done answers each of their
  /// calls with that, until they are done too.
  void Leave(int code) {
    int is_over = 0;
    MPI_Finalized(&is_over);
    if (is_over != 0 || getpid() != process_) return;
    std::cout.flush();
    std::fflush(nullptr);
    // Given another communicator, MPICH ends a rank only when that next calls it.
    if (code != 0 && size > 1) MPI_Abort(MPI_COMM_WORLD, code);
    while (!Differences("ended").empty()) {
    }
    nccl_.reset();
    MPI_Finalize();
  }

  MPI_Comm all_ = MPI_COMM_NULL;
  bool owns_mpi_;
  pid_t process_ = getpid();  ///< A forked child is no rank.
  std::unique_ptr<Transport> nccl_;
  Device gpu_ = Device::Cpu();
};

}  // namespace

Peers* JoinMpi() {
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started != 0) return new MpiPeers;
  // A launcher lets each rank start MPI once, so a lone rank leaves that to the script's others.
  const Launcher launcher = FindLauncher();
  if (launcher.ranks == 1) return nullptr;
  // The handler that ends MPI keeps the peers.
  Peers* const peers = new MpiPeers;
  if (peers->size == 1 && launcher.ranks > 1) {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version = {};
    int length = 0;
    MPI_Get_library_version(version.data(), &length);
    Fail("Group::World", launcher.variable, " says that ", launcher.ranks,
         " ranks were started, but they cannot reach each other, and each would do the whole job; "
         "use the launcher of this program's MPI, which is ",
         std::string_view(version.data(), std::strcspn(version.data(), ",\n")));
  }
  return peers;
}

}  // namespace sheaf::detail
