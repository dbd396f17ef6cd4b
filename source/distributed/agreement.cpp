#include "sheaf/distributed/agreement.h"

#include <algorithm>
#include <exception>
#include <limits>
#include <sstream>

#include "sheaf/distributed/peers.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

/// Those with `text`, such as `ranks 0-2, 5 have`.
std::string RanksWith(const std::string& text, const std::vector<std::string>& texts) {
  std::string list;
  for (size_t first = 0, end = 0; first < texts.size(); first = end) {
    while (end < texts.size() && texts[end] == texts[first]) ++end;
    if (texts[first] != text) continue;
    list.append(list.empty() ? "" : ", ") += std::to_string(first);
    if (end > first + 1) list.append("-") += std::to_string(end - 1);
  }
  return std::ranges::count(texts, text) == 1 ? "rank " + list + " has "
                                              : "ranks " + list + " have ";
}

/// `own` is said once, at the start, and not again with each rank that has it.
void Compare(const std::string& own, const std::string& rest, const Group& group) {
  constexpr int kMostShown = 8;
  Peers& peers = Peers::Of(group);
  const std::string start = own + ": ";
  const std::vector<std::string> texts = peers.Differences(start + rest);
  peers.calls += texts.empty() ? 1 : 0;
  if (texts.empty()) return;
  std::string all;
  int kinds = 0;
  for (auto text = texts.begin(); text != texts.end() && kinds <= kMostShown; ++text) {
    if (std::find(texts.begin(), text, *text) != text) continue;
    all += kinds == 0 ? "" : "; ";
    all += ++kinds > kMostShown ? "and so on"
                                : RanksWith(*text, texts) +
                                      text->substr(text->starts_with(start) ? start.size() : 0);
  }
  Fail(own, "the ranks disagree: ", all);
}

}  // namespace

void RequireSame(const std::string& what, const std::string& value, const Group& group) {
  Compare(what, value, group);
}

void detail::Agree(const char* operation, const Group& group,
                   const std::function<void(std::ostream&)>& describe) {
  std::ostringstream text;
  text.precision(std::numeric_limits<double>::max_digits10);
  try {
    describe(text);
  } catch (const Error& error) {
    Compare(operation, std::string("failed (") + error.what() + ')', group);
    throw;
  }
  Compare(operation, text.str(), group);
}

void detail::DescribeTensor(std::ostream& out, const char* operation, const XTensor& x,
                            const Group& group) {
  CheckDefined(operation, x);
  Peers::Of(group).Check(operation, x.device());
  out << x.dtype() << (x.device().is_cuda() ? " on a GPU" : "")
      << (IsTracked(x) ? " that needs a gradient" : "");
}

std::string detail::Checksum(std::span<const std::byte> bytes) {
  std::ostringstream text;
  text << std::hex
       << std::hash<std::string_view>()(
              {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return text.str();
}

}  // namespace sheaf
