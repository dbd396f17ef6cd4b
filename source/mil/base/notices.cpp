#include "sheaf/mil/base/notices.h"

#include <algorithm>

namespace sheaf::mil {
namespace {

// The user's own text has none of these once it is inert.
constexpr char kOpensSetting = '\x02', kPartsSetting = '\x1f', kClosesSetting = '\x03';

/// Where a flag is repeated, an argument takes a list.
std::string WithLists(std::string_view message) {
  std::string text;
  while (true) {
    const size_t open = message.find(kOpensSetting), middle = message.find(kPartsSetting, open);
    if (message.find(kClosesSetting, middle) == std::string_view::npos) return text.append(message);
    const std::string again = Text(kClosesSetting, ' ', message.substr(open, middle + 1 - open));
    text += message.substr(0, middle + 1);
    message.remove_prefix(middle + 1);
    std::vector<std::string> values;
    do {
      if (!values.empty()) message.remove_prefix(again.size());
      message.remove_prefix(
          values.emplace_back(message.substr(0, message.find(kClosesSetting))).size());
    } while (message.starts_with(again));
    text += values.size() == 1 ? values[0] : Text('[', Joined(values, ", "), ']');
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Setting& setting) {
  return out << kOpensSetting << setting.name << kPartsSetting << EscapeControls(setting.value)
             << kClosesSetting;
}

std::string Spelled(std::string_view message, std::string (*spell)(const Setting&)) {
  std::string text;
  while (true) {
    const size_t open = message.find(kOpensSetting), middle = message.find(kPartsSetting, open),
                 close = message.find(kClosesSetting, middle);
    if (close == std::string_view::npos) return text.append(message);
    text += message.substr(0, open);
    text += spell({message.substr(open + 1, middle - open - 1),
                   std::string(message.substr(middle + 1, close - middle - 1))});
    message.remove_prefix(close + 1);
  }
}

std::string WithArguments(std::string_view message) {
  return Spelled(WithLists(message), [](const Setting& setting) {
    return Text(setting.name, setting.value.empty() ? "" : "=", setting.value);
  });
}

std::string Listed(const std::vector<std::string>& items, std::string_view between) {
  constexpr size_t kMost = 20;
  if (items.size() <= kMost) return Joined(items, between);
  return Text(Joined({items.begin(), items.begin() + kMost}, between), between,
              items.size() - kMost, " more");
}

void Notices::Keep(Notice notice) {
  if (!messages_.insert(notice.message).second) return;
  notice.message = callbacks_.spell(notice.message);
  all_.push_back(std::move(notice));
  if (callbacks_.listen) callbacks_.listen(all_.back());
}

Meter Notices::MeterOf(std::string_view stage) const {
  return callbacks_.watch ? callbacks_.watch(stage) : Meter();
}

void Notices::ThrowIfStopped() const {
  if (callbacks_.stop.stop_requested()) throw Cancelled();
}

}  // namespace sheaf::mil
