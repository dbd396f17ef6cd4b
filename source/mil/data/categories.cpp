#include "sheaf/mil/data/categories.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// A text with `0` for each of its numbers: `0 mg`, `$0`, `0-0`.
std::string NotationOf(std::string_view text) {
  std::string notation;
  for (const char c : text) {
    const bool is_digit = std::isdigit(static_cast<unsigned char>(c)) != 0;
    if (!notation.ends_with('0') || !(is_digit || c == '.' || c == ','))
      notation += is_digit ? '0' : c;
  }
  return notation.starts_with("-0") ? notation.substr(1) : notation;
}

}  // namespace

std::string CategoryKey(std::string_view name) {
  constexpr size_t kLongestSymbol = 2;
  return name.size() <= kLongestSymbol && !ParseNumber(name) ? std::string(name) : LooseKey(name);
}

bool AreSpoiltNumbers(const std::vector<std::string>& texts) {
  std::set<std::string> notations;
  size_t amounts = 0;
  for (const std::string& text : texts) {
    if (LooksNumeric(text) || IsMissingLabel(text)) return true;
    const std::string notation = NotationOf(text);
    const int64_t numbers = std::ranges::count(notation, '0');
    // Two numbers are a range.
    if (std::isalpha(static_cast<unsigned char>(text[0])) != 0 || numbers == 0 || numbers == 2)
      continue;
    ++amounts;
    notations.insert(notation);
  }
  return 2 * amounts > texts.size() && (notations.size() == 1 || 3 * notations.size() <= amounts);
}

std::vector<int> PlacesAmong(const std::vector<std::string>& known, const SeenCategories& seen,
                             const Unseen& rule, Notices& notices) {
  // A few new bags may well come from one new site, say.
  constexpr int64_t kFewestToJudge = 4;
  std::map<std::string, int> by_key;
  for (int place = 0; place < std::ssize(known) && !rule.is_literal; ++place)
    by_key.emplace(LooseKey(known[place]), place);
  std::vector<int> places;
  std::set<std::string> unseen;
  std::map<std::string, std::string> respelled;
  int64_t rows = 0, unseen_rows = 0;
  for (size_t v = 0; v < seen.values.size(); ++v) {
    const std::string& value = seen.values[v];
    int& place = places.emplace_back(-1);
    if (const auto at = std::ranges::lower_bound(known, value); at != known.end() && *at == value) {
      place = static_cast<int>(at - known.begin());
    } else if (const auto alike = by_key.find(LooseKey(value)); alike != by_key.end()) {
      place = alike->second;
      respelled.emplace(value, known[place]);
    } else if (IsMissingMark(value)) {
      continue;
    } else {
      unseen.insert(value);
      unseen_rows += seen.rows[v];
    }
    rows += seen.rows[v];
  }
  if (!respelled.empty())
    notices.Add("spellings", "in ", seen.column, ", categories such as ",
                Quoted(respelled.begin()->first), " are read as the model spells them, ",
                Quoted(respelled.begin()->second));
  if (unseen.empty()) return places;
  const std::string what =
      Text(seen.column, " has ", unseen.size(), " categories that the model has not seen, such as ",
           Quoted(*unseen.begin()));
  if (!rule.is_literal && !rule.is_allowed && 2 * unseen_rows > rows &&
      std::max(seen.bags, std::ssize(unseen)) >= kFewestToJudge)
    throw InputError(Text(what, ", in ", unseen_rows, " of ", rows, " rows; it knows such as ",
                          Quoted(known[0]), ". Correct them, or to count them as missing pass ",
                          Setting{"allow_unseen"}));
  notices.Warn("unseen_categories", what, "; they count as missing");
  return places;
}

}  // namespace sheaf::mil
