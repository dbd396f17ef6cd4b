#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace sheaf {

namespace detail {
class Profiler;
}  // namespace detail

/// What the calls of one operation have cost.
struct ProfileRow {
  std::string name;       ///< Such as `ReduceSum`, or `ReduceSum gradient` in a backward pass.
  int64_t calls = 0;      ///< How often it ran.
  double seconds = 0;     ///< The time of all the calls.
  int64_t allocated = 0;  ///< The bytes that they all asked for, results and working memory.
  int64_t peak = 0;       ///< The most new bytes that one call held at once.
};

/// While one of these lives, the time and the memory of its thread's operations are added up by
/// name, and when it ends it prints them. Each operation then waits for its GPU. An operation that
/// is made of others appears as those, and one Profile inside another counts for both.
class [[nodiscard]] Profile {
 public:
  /// Prints to `std::cout`.
  Profile();
  /// Prints to `out`, which must outlive it.
  explicit Profile(std::ostream& out);
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// The operations so far, from the one that took longest.
  std::vector<ProfileRow> rows() const;

 private:
  std::ostream& out_;
  std::unique_ptr<detail::Profiler> profiler_;
};

}  // namespace sheaf
