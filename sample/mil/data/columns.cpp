#include "mil/data/columns.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

#include "mil/data/numbers.h"

namespace mil {
namespace {

constexpr int kNone = Columns::kNone;

/// The names that mark a column, without case, spaces or punctuation. Earlier lists win.
const std::vector<std::pair<Role, std::set<std::string>>>& KnownNames() {
  static const std::vector<std::pair<Role, std::set<std::string>>> names = {
      {kBag, {"bag", "bagid", "bagname"}},
      {kBag,
       {"slide", "slideid", "slidename", "molecule", "moleculeid", "moleculename", "molid",
        "compound", "compoundid", "imageid", "sampleid", "file", "filename"}},
      {kLabel, {"label", "labels", "baglabel", "class", "target"}},
      {kInstance,
       {"instance", "instanceid", "instancename", "conformer", "conformerid", "conformername",
        "conformation", "conformationname", "patchid", "tileid"}}};
  return names;
}

std::string Plain(std::string_view name) {
  std::string plain = Lower(name);
  std::erase_if(plain,
                [](unsigned char c) { return std::isspace(c) != 0 || std::ispunct(c) != 0; });
  return plain;
}

std::string FlagOf(Role role) { return Text("--", kRoleNames[role], "-column"); }

class Chooser {
 public:
  Chooser(const Heading& heading, const ReadOptions& options, const Place& place)
      : rows_(heading.rows), options_(options), place_(place), taken_(heading.width) {
    columns_.count = heading.width;
    columns_.names = heading.names;
    for (int c = 0; c < std::ssize(heading.names); ++c)
      by_name_.emplace(Lower(heading.names[c]), c);
  }

  Columns Choose(const std::optional<Columns>& declared, std::ostream& notes) {
    for (const Role role : {kBag, kLabel, kInstance, kGroup, kFold}) {
      if (!options_.columns[role].empty()) Give(role, Find(options_.columns[role], FlagOf(role)));
    }
    for (const std::string& name : options_.ignored) Ignore(Find(name, "--ignore-column"));
    if (declared) {
      for (const Role role : {kBag, kLabel}) Offer(role, declared->roles[role]);
    } else if (has_header()) {
      ChooseByName();
    } else {
      ChooseByPosition();
    }
    for (const Role role : {kBag, kLabel}) {
      if (columns_.has(role) || (role == kLabel && !options_.needs_labels)) continue;
      place_.Refuse("it is not clear which column is the ", kRoleNames[role],
                    "; give its name or number with ", FlagOf(role));
    }
    if (columns_.roles[kBag] == columns_.roles[kLabel])
      place_.Refuse("the bag and the label cannot be the same column");
    if (options_.bags.empty()) ChooseFeatures(notes);
    return columns_;
  }

 private:
  bool has_header() const { return !columns_.names.empty(); }

  /// The column of this name, in any letter case if none has it exactly.
  int Named(const std::string& name) const {
    std::vector<int> exact, alike;
    for (auto [at, end] = by_name_.equal_range(Lower(name)); at != end; ++at)
      (columns_.names[at->second] == name ? exact : alike).push_back(at->second);
    const std::vector<int>& found = exact.empty() ? alike : exact;
    if (found.size() > 1) {
      place_.Refuse("columns ", found[0] + 1, " and ", found[1] + 1, " are both named ",
                    Quoted(name), "; rename one, or give its number to --ignore-column");
    }
    return found.empty() ? kNone : found[0];
  }

  int Find(const std::string& name, const std::string& flag) const {
    const int named = Named(name);
    const double number = ParseNumber(name).value_or(0);
    const bool counts = number >= 1 && number <= columns_.count && number == std::floor(number);
    if (named != kNone && counts && named + 1 != number) {
      place_.Refuse(flag, ' ', name, " could be column ", name,
                    " or the column of that name; write +", name, " or +", named + 1);
    }
    if (named == kNone && !counts) {
      place_.Refuse(flag, ' ', Quoted(name), " is not among the ", columns_.count,
                    " columns, which count from 1",
                    has_header() ? "" : " and have no header (see --header)");
    }
    return named != kNone ? named : static_cast<int>(number) - 1;
  }

  void Give(Role role, int column) {
    columns_.roles[role] = column;
    taken_[column] = true;
  }

  void Ignore(int column) {
    taken_[column] = true;
    for (auto at = by_name_.begin(); at != by_name_.end();)
      at = at->second == column ? by_name_.erase(at) : std::next(at);
  }

  /// Gives a role that is still open to a column that is still free.
  void Offer(Role role, int column) {
    if (!columns_.has(role) && column != kNone && !taken_[column]) Give(role, column);
  }

  void ChooseByName() {
    if (options_.expected && !options_.expected->columns.names.empty()) {
      const Columns& trained = options_.expected->columns;
      for (const Role role : {kBag, kLabel, kInstance}) {
        if (trained.has(role)) Offer(role, Named(trained.names[trained.roles[role]]));
      }
    }
    for (const auto& [role, names] : KnownNames()) {
      if (columns_.has(role)) continue;
      for (int c = 0; c < columns_.count; ++c) {
        if (taken_[c] || !names.contains(Plain(columns_.names[c]))) continue;
        if (columns_.has(role)) {
          place_.Refuse(ColumnName(columns_, columns_.roles[role]), " and ",
                        ColumnName(columns_, c), " could both be the ", kRoleNames[role],
                        "; choose with ", FlagOf(role));
        }
        Give(role, c);
      }
    }
    if (!options_.bags.empty() && columns_.count == 2) {
      Offer(kBag, 0);
      Offer(kLabel, 1);
    }
  }

  std::vector<std::string_view> Values(int column) const {
    std::vector<std::string_view> values;
    for (const Sample& row : rows_) {
      if (column < std::ssize(row.fields)) values.emplace_back(row.fields[column]);
    }
    return values;
  }

  /// Whether rows start as Musk's do: with a bag's name, and an instance's that no other row has.
  bool StartsWithNames() const {
    const std::vector<std::string_view> second = Values(1);
    return std::ranges::none_of(Values(0), LooksNumeric) &&
           std::set(second.begin(), second.end()).size() == second.size();
  }

  Columns UsualLayout() const {
    const int last = columns_.count - 1;
    const auto is_binary = [](std::string_view field) {
      return std::abs(ParseNumber(field).value_or(2)) == 1 || ParseNumber(field) == 0;
    };
    if (!options_.bags.empty()) return {.roles = {0, last == 1 ? 1 : kNone, kNone, kNone, kNone}};
    if (options_.expected) {
      const Schema& trained = *options_.expected;
      if (trained.columns.count == columns_.count && !trained.columns.features.empty())
        return trained.columns;
      if (!options_.needs_labels && last == trained.width)
        return {.roles = {0, kNone, kNone, kNone, kNone}};
      if (!options_.needs_labels && last == trained.width + 1 && trained.columns.has(kInstance) &&
          StartsWithNames())
        return {.roles = {0, kNone, 1, kNone, kNone}};
    }
    if (last > 2 && StartsWithNames() && std::ranges::all_of(Values(last), is_binary))
      return {.roles = {0, last, 1, kNone, kNone}};
    return {.roles = {last > 0 ? 1 : kNone, 0, kNone, kNone, kNone}};
  }

  /// A usual layout applies only if the options do not contradict it.
  void ChooseByPosition() {
    const Columns usual = UsualLayout();
    for (const Role role : {kBag, kLabel}) {
      if (columns_.has(role) && columns_.roles[role] != usual.roles[role]) return;
    }
    for (const Role role : {kBag, kLabel, kInstance}) Offer(role, usual.roles[role]);
    if (usual.features.empty()) return;
    const std::set<int> features(usual.features.begin(), usual.features.end());
    for (int c = 0; c < columns_.count; ++c) taken_[c] = taken_[c] || !features.contains(c);
  }

  void ChooseFeatures(std::ostream& notes) {
    const bool by_name = has_header() && options_.expected && !options_.expected->features.empty();
    for (size_t f = 0; by_name && f < options_.expected->features.size(); ++f) {
      const std::string& name = options_.expected->features[f];
      const int column = Named(name);
      if (column == kNone || taken_[column])
        place_.Refuse("the model needs the feature ", Quoted(name),
                      ", but no free column has that name");
      columns_.features.push_back(column);
      taken_[column] = true;
    }
    for (int c = 0; c < columns_.count; ++c) {
      if (taken_[c]) continue;
      if (by_name) {
        notes << ColumnName(columns_, c)
              << " is not one of the model's features, and is not used\n";
        continue;
      }
      if (has_header() && columns_.names[c].empty())
        place_.Refuse("column ", c + 1, " has no name; name it, or pass --ignore-column ", c + 1);
      columns_.features.push_back(has_header() ? Named(columns_.names[c]) : c);
    }
    if (columns_.features.empty())
      place_.Refuse(
          "no column is left for features; if this is a table of labels, give the bags' folder "
          "with --bags");
  }

  std::span<const Sample> rows_;
  const ReadOptions& options_;
  Place place_;
  Columns columns_;
  std::vector<bool> taken_;
  std::multimap<std::string, int> by_name_;  ///< In lower case.
};

}  // namespace

bool IsColumnName(std::string_view field, const ReadOptions& options) {
  if (field.empty() || LooksNumeric(field)) return false;
  const auto same = [&](const std::string& name) { return Lower(name) == Lower(field); };
  return std::ranges::any_of(options.columns, same) ||
         std::ranges::any_of(
             KnownNames(), [&](const auto& known) { return known.second.contains(Plain(field)); });
}

Columns ChooseColumns(const Heading& heading, const ReadOptions& options, const Place& place,
                      std::ostream& notes, const std::optional<Columns>& declared) {
  return Chooser(heading, options, place).Choose(declared, notes);
}

std::string ColumnName(const Columns& columns, int column) {
  return Text("column ", column + 1,
              columns.names.empty() ? "" : " (" + Quoted(columns.names[column]) + ")");
}

}  // namespace mil
