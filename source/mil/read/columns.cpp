#include "sheaf/mil/read/columns.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/read/layout.h"

namespace sheaf::mil {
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

std::string StemOf(const std::string& name) {
  const std::string plain = PlainName(name);
  return plain.substr(0, plain.find_last_not_of("0123456789") + 1);
}

/// Whether a name is such as `class`, `label_wren` or `instance_label`, or is `target2` where the
/// `label` is `target1`.
bool SoundsLikeLabel(const std::string& name, const std::string& label) {
  const std::string stem = StemOf(name);
  if (stem == "class" || stem == "target") return stem == PlainName(name) || stem == StemOf(label);
  return stem.ends_with("label") || stem.ends_with("labels") ||
         (stem.starts_with("label") && std::islower(static_cast<unsigned char>(name[5])) == 0);
}

class Chooser {
 public:
  Chooser(const Heading& heading, const ReadOptions& options, const Place& place,
          const Declaration* declared, Notices& notices)
      : heading_(heading),
        options_(options),
        place_(place),
        declared_(declared),
        notices_(notices),
        taken_(heading.width) {
    columns_.count = heading.width;
    columns_.names = heading.names;
    for (int c = 0; c < std::ssize(heading.names); ++c)
      by_name_.emplace(Lower(heading.names[c]), c);
  }

  Columns Choose() {
    FollowFlags();
    if (declared_ != nullptr) {
      ChooseAsDeclared();
    } else if (has_header()) {
      ChooseByName();
    } else {
      ChooseByPosition();
    }
    if (heading_.has_row_names && IsFree(0)) {
      notices_.Add(
          "unused_column",
          "column 1 has no name; it is taken for the rows' numbers or names, and is not used");
      taken_[0] = true;
    }
    if (!columns_.has(kBag)) columns_.roles[kBag] = columns_.roles[kMerge];
    for (const Role role : {kBag, kLabel}) {
      if (columns_.has(role) || (role == kLabel && !options_.needs_labels)) continue;
      place_.Refuse("it is not clear which column is the ", kRoleNames[role],
                    "; give its name or number with ", options_.SettingOf(role));
    }
    CheckLabels();
    if (options_.bags.empty()) ChooseFeatures();
    if (options_.bags.empty() && options_.draws && !columns_.has_places()) FindPlaces();
    if (options_.needs_labels) ChooseSpares();
    columns_.marks_censoring = options_.marks_censoring.value_or(
        options_.expected && options_.expected->columns.marks_censoring);
    return columns_;
  }

 private:
  bool has_header() const { return !columns_.names.empty(); }

  bool IsWanted(int column) const { return columns_.wanted.contains(column); }
  bool IsFree(int column) const { return !taken_[column] && !IsWanted(column); }
  bool matches_by_name() const {
    return has_header() && options_.expected && !options_.expected->features.empty();
  }

  void CheckLabels() const {
    const std::vector<int> labels = columns_.labels();
    for (const int column : labels) {
      if (column == columns_.roles[kBag] || column == columns_.roles[kMerge])
        place_.Refuse("the bag and the label cannot be the same column");
      if (std::ranges::count(labels, column) > 1)
        place_.Refuse(ColumnName(columns_, column), " is given for two labels");
    }
    if (!options_.expected || !options_.needs_labels) return;
    const Columns& trained = options_.expected->columns;
    if (trained.more_labels.size() == columns_.more_labels.size()) return;
    place_.Refuse("the model learnt from ", trained.more_labels.size() + 1,
                  " columns of labels, but ", labels.size(),
                  " are found here; give them in the model's order with ",
                  options_.SettingOfLabel(0),
                  options_.is_survival ? Text(" and ", options_.SettingOfLabel(1)) : "");
  }

  void FollowFlags() {
    for (const Role role : kRoles) {
      if (!options_.columns[role].empty())
        Give(role, Find(options_.columns[role], options_.SettingOf(role)));
    }
    for (const std::string& name : options_.more_labels)
      Take(columns_.more_labels, Find(name, options_.SettingOfLabel(1)));
    for (const std::string& name : options_.split_columns)
      Take(columns_.splits, Find(name, {"split_column"}));
    if (!options_.stratum.empty()) columns_.stratum = Find(options_.stratum, {"by"});
    if (!options_.place[0].empty())
      columns_.place = {Find(options_.place[0], {"x_column"}),
                        Find(options_.place[1], {"y_column"})};
    for (const std::string& name : options_.ignored) {
      const int column = Find(name, {"ignore_column"});
      taken_[column] = true;
      columns_.ignored.insert(column);
      ForgetName(column);
    }
    for (const std::string& name : options_.features) Want(name, {"feature_column"});
    for (const std::string& name : options_.coded)
      columns_.coded.push_back(Want(name, {"category_column"}));
    for (const int column : columns_.place) {
      if (column == kNone || IsWanted(column) || IsModelsFeature(column)) continue;
      taken_[column] = true;
      columns_.ignored.insert(column);
    }
  }

  bool IsModelsFeature(int column) const {
    return matches_by_name() &&
           std::ranges::any_of(options_.expected->features, [&](const std::string& name) {
             return Lower(name) == Lower(columns_.names[column]);
           });
  }

  /// Columns named x and y stay what they are, since drawing must not change a model.
  void FindPlaces() {
    const auto named = [&](const char* name) {
      const auto found = std::ranges::find(columns_.names, name, PlainName);
      return found == columns_.names.end() ? kNone
                                           : static_cast<int>(found - columns_.names.begin());
    };
    const int x = named("x"), y = named("y");
    if (x == kNone || y == kNone) return;
    columns_.place = {x, y};
    if (!options_.expected && !IsWanted(x) && std::ranges::count(columns_.features, x) != 0)
      notices_.Add(
          "coordinates", "the instances are drawn at the columns x and y, which are features too; ",
          Setting{"x_column", "x"}, " with ", Setting{"y_column", "y"}, " leaves them out");
  }

  int Want(const std::string& name, const Setting& setting) {
    const int column = Find(name, setting);
    if (taken_[column]) place_.Refuse(setting, ' ', Quoted(name), " is given to another flag too");
    columns_.wanted.insert(column);
    return column;
  }

  /// The column of this name, in any letter case if none has it exactly.
  int Named(const std::string& name) const {
    std::vector<int> exact, alike;
    for (auto [at, end] = by_name_.equal_range(Lower(name)); at != end; ++at)
      (columns_.names[at->second] == name ? exact : alike).push_back(at->second);
    const std::vector<int>& found = exact.empty() ? alike : exact;
    if (found.size() > 1) {
      place_.Refuse("columns ", found[0] + 1, " and ", found[1] + 1, " are both named ",
                    Quoted(name), "; rename one, or give its number to ", Setting{"ignore_column"});
    }
    return found.empty() ? kNone : found[0];
  }

  int Find(const std::string& name, const Setting& setting) const {
    const int named = Named(name);
    const double number = ParseNumber(name).value_or(0);
    const bool counts = number >= 1 && number <= columns_.count && number == std::floor(number);
    if (named != kNone && counts && named + 1 != number) {
      place_.Refuse(setting, ' ', name, " could be column ", name,
                    " or the column of that name; write +", name, " or +", named + 1);
    }
    if (named == kNone && !counts) {
      place_.Refuse(setting, ' ', Quoted(name), " is not among the ", columns_.count,
                    " columns, which count from 1",
                    has_header() ? "" : Text(" and have no header (see ", Setting{"header"}, ")"));
    }
    return named != kNone ? named : static_cast<int>(number) - 1;
  }

  void Give(Role role, int column) {
    columns_.roles[role] = column;
    taken_[column] = true;
  }

  void Take(std::vector<int>& list, int column) {
    list.push_back(column);
    taken_[column] = true;
  }

  void ForgetName(int column) {
    if (!has_header()) return;
    auto [at, end] = by_name_.equal_range(Lower(columns_.names[column]));
    while (at != end) at = at->second == column ? by_name_.erase(at) : std::next(at);
  }

  /// Gives a role that is still open to a column that is still free.
  void Offer(Role role, int column) {
    if (!columns_.has(role) && column != kNone && IsFree(column)) Give(role, column);
  }

  /// A model's features keep their job, and its other columns' names are offered theirs.
  void FollowModel() {
    if (!options_.expected) return;
    for (const std::string& name : options_.expected->features) {
      if (const int column = Named(name); column != kNone) columns_.wanted.insert(column);
    }
    const Columns& trained = options_.expected->columns;
    for (const Role role : {kBag, kLabel, kInstance}) {
      if (trained.has(role) && !trained.names.empty() &&
          (role != kInstance || options_.bags.empty()))
        Offer(role, Named(trained.names[trained.roles[role]]));
    }
    if (trained.names.empty() || !options_.more_labels.empty()) return;
    for (const int label : trained.more_labels) {
      if (const int column = Named(trained.names[label]); column != kNone && IsFree(column))
        Take(columns_.more_labels, column);
    }
  }

  void ChooseAsDeclared() {
    // The attributes of a bag and those of its instances may share names.
    for (int c = 0; c < columns_.count; ++c) {
      const auto [first, end] = by_name_.equal_range(Lower(columns_.names[c]));
      if (!declared_->IsInner(c) && std::any_of(first, end, [&](const auto& same) {
            return declared_->IsInner(same.second);
          }))
        ForgetName(c);
    }
    FollowModel();
    Offer(kBag, 0);
    std::vector<int> last;
    for (int c = declared_->first_inner + declared_->inner_count; c < columns_.count; ++c) {
      if (IsFree(c)) last.push_back(c);
    }
    if (!options_.expected && !columns_.has(kLabel) && last.size() > 1 &&
        std::ranges::all_of(last, [&](int column) { return declared_->is_yes_or_no[column]; })) {
      Give(kLabel, last[0]);
      for (const int column : std::span(last).subspan(1)) Take(columns_.more_labels, column);
    }
    if (!declared_->IsInner(columns_.count - 1)) Offer(kLabel, columns_.count - 1);
  }

  /// Whether a model has had its say on a column: its own file had one of that name, or the role
  /// does not bear on the result.
  bool ModelSettles(Role role, int column) const {
    return role == kInstance || (role == kLabel && !options_.needs_labels) ||
           std::ranges::count(options_.expected->columns.names, columns_.names[column]) != 0;
  }

  void ChooseByName() {
    std::array<bool, kRoleCount> is_settled = {};
    for (const Role role : {kBag, kLabel, kInstance}) is_settled[role] = columns_.has(role);
    // A table of labels has no row for an instance.
    is_settled[kInstance] = is_settled[kInstance] || !options_.bags.empty();
    FollowModel();
    for (const auto& [role, names] : KnownNames()) {
      const bool is_from_model = columns_.has(role);
      if (is_from_model && (names.contains(PlainName(columns_.names[columns_.roles[role]])) ||
                            (role == kLabel && !columns_.more_labels.empty())))
        is_settled[role] = true;
      if (is_settled[role]) continue;
      for (int c = 0; c < columns_.count; ++c) {
        if (!IsFree(c) || !names.contains(PlainName(columns_.names[c])) ||
            (is_from_model && ModelSettles(role, c)))
          continue;
        is_settled[role] = true;
        if (columns_.has(role)) {
          place_.Refuse(ColumnName(columns_, columns_.roles[role]), " and ",
                        ColumnName(columns_, c), " could both be the ", kRoleNames[role],
                        "; choose with ", options_.SettingOf(role));
        }
        Give(role, c);
      }
    }
    const int first = heading_.has_row_names && columns_.count > 2 ? 1 : 0;
    if (!options_.bags.empty() && columns_.count == first + 2 + std::ssize(columns_.more_labels) +
                                                        std::ssize(columns_.splits)) {
      Offer(kBag, first);
      const Name second(columns_.names[first + 1]);
      if (options_.is_literal || !(second.IsSubjectId() || second.IsSplit()))
        Offer(kLabel, first + 1);
    }
  }

  void ChooseByPosition() {
    const std::optional<Columns> layout =
        ChooseLayout(heading_, options_, columns_, taken_, place_);
    if (!layout) return;
    for (const Role role : {kBag, kLabel, kInstance}) Offer(role, layout->roles[role]);
    for (const int column : layout->more_labels) {
      if (options_.more_labels.empty() && IsFree(column)) Take(columns_.more_labels, column);
    }
    if (!options_.expected || std::ssize(layout->features) != options_.expected->Sources()) return;
    for (int c = heading_.has_row_names ? 1 : 0; c < columns_.count; ++c)
      taken_[c] = taken_[c] || !(IsWanted(c) || std::ranges::binary_search(layout->features, c));
  }

  void TakeModelsFeatures() {
    std::vector<std::string> absent;
    for (const std::string& name : options_.expected->features) {
      const int column = Named(name);
      if (column == kNone || taken_[column]) {
        absent.push_back(Quoted(name));
        continue;
      }
      columns_.features.push_back(column);
      taken_[column] = true;
    }
    if (!absent.empty())
      place_.Refuse("the model needs the feature", absent.size() > 1 ? "s " : " ",
                    Listed(absent, ", "), ", but no free column has such a name");
    std::vector<std::string> others;
    for (int c = 0; c < columns_.count; ++c) {
      if (!taken_[c]) others.push_back(ColumnName(columns_, c));
    }
    if (!others.empty())
      notices_.Add("unused_column",
                   "these are not among the model's features: ", Listed(others, ", "));
  }

  /// Whether a column has no name and counts the rows, or is named for remarks and has no numbers.
  bool IsAside(int column) const {
    static const std::set<std::string> remarks = {"comment", "comments", "description", "note",
                                                  "notes",   "remark",   "remarks"};
    const std::string& name = columns_.names[column];
    if (heading_.rows.empty() || (!name.empty() && !remarks.contains(PlainName(name))))
      return false;
    std::optional<double> last;
    for (const Sample& row : heading_.rows) {
      if (column >= std::ssize(row.fields)) continue;
      const std::string& field = row.fields[column];
      const std::optional<double> number = ParseNumber(field);
      if (name.empty() ? !number || (last && *number != *last + 1) || IsFraction(field)
                       : LooksLikeValue(field))
        return false;
      last = number;
    }
    return true;
  }

  void ChooseFeatures() {
    if (matches_by_name()) return TakeModelsFeatures();
    const std::string label =
        has_header() && columns_.has(kLabel) ? columns_.names[columns_.roles[kLabel]] : "";
    std::vector<int> labels;
    for (int c = 0; c < columns_.count; ++c) {
      if (taken_[c]) continue;
      if (!has_header()) {
        columns_.features.push_back(c);
      } else if (!IsWanted(c) && ((declared_ != nullptr && !declared_->IsInner(c)) ||
                                  SoundsLikeLabel(columns_.names[c], label))) {
        labels.push_back(c);
      } else if (!IsWanted(c) && IsAside(c)) {
        notices_.Add("unused_column", ColumnName(columns_, c),
                     " holds remarks or the rows' numbers, and is not used");
      } else if (!IsWanted(c) && columns_.names[c].empty()) {
        place_.Refuse("column ", c + 1, " has no name; name it, or pass ",
                      Setting{"ignore_column", Text(c + 1)});
      } else {
        if (!IsWanted(c)) Named(columns_.names[c]);  // A model could not tell two of a name apart.
        columns_.features.push_back(c);
      }
    }
    if (!labels.empty()) {
      notices_.Add("other_labels", ColumnName(columns_, labels[0]),
                   (labels.size() > 1 ? Text(" and ", labels.size() - 1, " more") : ""),
                   " may hold other labels, and will not be used; ", Setting{"label_column"},
                   " chooses the label, "
                   "and ",
                   Setting{"feature_column"}, " makes a column a feature");
    }
    if (columns_.features.empty() && !heading_.has_trees)
      place_.Refuse(
          "no column is left for features; if this is a table of labels, give the bags' folder "
          "with ",
          Setting{"bags"});
  }

  void ChooseSpares() {
    std::vector<bool> has_job(columns_.count);
    for (const int column : columns_.Described()) has_job[column] = true;
    for (const int column : columns_.features) has_job[column] = true;
    for (int c = 0; c < columns_.count; ++c) {
      if (!has_job[c]) columns_.spare.push_back(c);
    }
  }

  const Heading& heading_;
  const ReadOptions& options_;
  Place place_;
  const Declaration* declared_;
  Notices& notices_;
  Columns columns_;
  std::vector<bool> taken_;
  std::multimap<std::string, int> by_name_;  ///< In lower case.
};

}  // namespace

bool IsColumnName(std::string_view field, const ReadOptions& options) {
  if (field.empty() || LooksNumeric(field)) return false;
  const auto same = [&](const std::string& name) { return Lower(name) == Lower(field); };
  return std::ranges::any_of(options.columns, same) ||
         std::ranges::any_of(options.split_columns, same) || RoleNamed(field);
}

std::optional<Role> RoleNamed(std::string_view name) {
  for (const auto& [role, names] : KnownNames()) {
    if (names.contains(PlainName(name))) return role;
  }
  return std::nullopt;
}

Columns ChooseColumns(const Heading& heading, const ReadOptions& options, const Place& place,
                      Notices& notices, const Declaration* declared) {
  return Chooser(heading, options, place, declared, notices).Choose();
}

}  // namespace sheaf::mil
