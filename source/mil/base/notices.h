// What the engine has to tell its user, in words that suit any front end.
#pragma once

#include <functional>
#include <set>
#include <stop_token>
#include <vector>

#include "sheaf/mil/base/text.h"
#include "sheaf/mil/results.h"

namespace sheaf::mil {

/// A part of a message that names one of the user's settings, such as `{"task", "regression"}` or
/// `{"no_groups"}`. It leaves a mark in the text, which each front end spells in its own way.
struct Setting {
  std::string_view name;
  std::string value = {};
};

std::ostream& operator<<(std::ostream& out, const Setting& setting);

/// `message` with each setting in it as `spell` writes it.
std::string Spelled(std::string_view message, std::string (*spell)(const Setting&));

/// `message` with its settings as a function's arguments: `task=regression`.
std::string WithArguments(std::string_view message);

/// The first few of `items` for a message, and how many more there are.
std::string Listed(const std::vector<std::string>& items, std::string_view between);

/// Shows the share of a stage that is done. The stage ends when its meter is dropped.
using Meter = std::function<void(double share)>;

/// A front end's way to follow a job. Any part may be left out.
struct Callbacks {
  /// Hears of each notice as it is made, with its settings spelled.
  std::function<void(const Notice&)> listen = {};
  std::function<Meter(std::string_view stage)> watch = {};
  std::string (*spell)(std::string_view message) = WithArguments;
  std::stop_token stop = {};
};

/// The notices of a job, and its callbacks. One thread at a time may add to them.
class Notices {
 public:
  Notices() = default;
  explicit Notices(Callbacks callbacks) : callbacks_(std::move(callbacks)) {}

  template <class... Parts>
  void Add(const char* kind, const Parts&... parts) {
    Keep({kind, Text(parts...)});
  }
  template <class... Parts>
  void Warn(const char* kind, const Parts&... parts) {
    Keep({kind, Text(parts...), true});
  }

  /// In the order in which they were made, spelled and without repeats.
  const std::vector<Notice>& all() const { return all_; }

  /// It is empty if nobody watches.
  Meter MeterOf(std::string_view stage) const;
  /// Any thread may call it.
  void ThrowIfStopped() const;

 private:
  void Keep(Notice notice);

  Callbacks callbacks_;
  std::vector<Notice> all_;
  std::set<std::string> messages_;
};

}  // namespace sheaf::mil
