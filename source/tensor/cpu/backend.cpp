#include "sheaf/tensor/backend.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "sheaf/tensor/cpu/cache_line.h"
#include "sheaf/tensor/cpu/parallel.h"

namespace sheaf::detail {
namespace {

class Host final : public Backend {
 public:
  void* Allocate(int64_t bytes) override {
    constexpr int64_t kHugePage = 2 << 20;
    const bool huge = bytes >= 2 * kHugePage;
    void* block = nullptr;
    if (posix_memalign(&block, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
    if (huge) madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }

  void Free(void* block) noexcept override { std::free(block); }
  void Trim() override {}
  int64_t DefaultCacheLimit() override { return int64_t{1} << 30; }

  void Copy(void* to, const void* from, int64_t bytes, bool /*to_host*/) override {
    constexpr int64_t kChunk = 1 << 18;
    ParallelFor((bytes + kChunk - 1) / kChunk, bytes / 16, [&](int64_t chunk) {
      const int64_t at = chunk * kChunk;
      std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at,
                  std::min(kChunk, bytes - at));
    });
  }

  bool Reaches(const void* /*address*/) override { return true; }
  std::shared_ptr<void> AllocatePinned(int64_t bytes) override {
    return {Allocate(bytes), std::free};
  }
};

}  // namespace

Backend& CpuBackend() {
  static auto* const host = new Host;
  return *host;
}

}  // namespace sheaf::detail
