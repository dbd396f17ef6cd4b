#include "sheaf/tensor/locks.h"

#include <omp.h>
#include <pthread.h>

#include <array>
#include <cstdint>

#include "sheaf/tensor/cpu/cache_line.h"

namespace sheaf::detail {
namespace {

constexpr int kTableLocks = 13;
constexpr int kCacheLocks = 17;

/// They are trivially destructible, so tensors can outlive main().
struct alignas(kCacheLine) Lock {
  std::mutex mutex;
};

constinit std::array<Lock, kTableLocks + kCacheLocks> locks;

void BeforeFork() {
  // A child would wait for ever for this thread's OpenMP team. Both sides now start a new one.
  omp_pause_resource_all(omp_pause_soft);
  for (Lock& lock : locks) lock.mutex.lock();
}

void AfterFork() {
  for (Lock& lock : locks) lock.mutex.unlock();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(BeforeFork, AfterFork, AfterFork);

}  // namespace

std::mutex& TableLock(const void* owner) {
  return locks[reinterpret_cast<uintptr_t>(owner) % kTableLocks].mutex;
}

std::mutex& CacheLock(Device device) {
  return locks[kTableLocks + (device.is_cuda() ? 1 + device.index() % (kCacheLocks - 1) : 0)].mutex;
}

}  // namespace sheaf::detail
