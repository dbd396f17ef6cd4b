// What the engine has to tell its user, in words that suit any front end.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "mil/text.h"

namespace mil {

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

/// Something that was assumed, passed over or put right.
struct Notice {
  std::string kind;         ///< A name that programs can rely on, such as `groups`.
  std::string message;      ///< It may name settings.
  bool is_warning = false;  ///< Whether the data is probably not as the user meant it.
};

/// The notices of a run. One thread at a time may add to them.
class Notices {
 public:
  Notices() = default;
  /// `listener` hears of each notice as it is made.
  Notices(std::function<void(const Notice&)> listener, std::ostream& progress)
      : listener_(std::move(listener)), progress_(&progress) {}

  template <class... Parts>
  void Add(const char* kind, const Parts&... parts) {
    Keep({kind, Text(parts...)});
  }
  template <class... Parts>
  void Warn(const char* kind, const Parts&... parts) {
    Keep({kind, Text(parts...), true});
  }

  /// In the order in which they were made, without repeats.
  const std::vector<Notice>& all() const { return all_; }

  /// Where a long job shows how far it has come; by default nowhere.
  std::ostream& progress() { return *progress_; }

 private:
  void Keep(Notice notice);

  std::function<void(const Notice&)> listener_;
  std::ostream nowhere_{nullptr};
  std::ostream* progress_ = &nowhere_;
  std::vector<Notice> all_;
  std::set<std::string> messages_;
};

}  // namespace mil
