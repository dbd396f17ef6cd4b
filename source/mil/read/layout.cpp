#include "sheaf/mil/read/layout.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

using Fields = std::vector<std::string_view>;

bool IsBinary(std::string_view field) {
  const double value = ParseNumber(field).value_or(2);
  return ParseBoolean(field) || std::abs(value) == 1 || value == 0;
}

class Layouts {
 public:
  Layouts(const Heading& heading, const ReadOptions& options, const Columns& given,
          const std::vector<bool>& taken)
      : heading_(heading), options_(options), given_(given), taken_(taken) {
    for (const std::string& name : options.expected_classes) classes_.insert(LooseKey(name));
  }

  std::optional<Columns> Choose(const Place& place) const {
    const int first = heading_.has_row_names ? 1 : 0, last = heading_.width - 1;
    constexpr int kAbsent = Columns::kNone;
    if (first > last) return std::nullopt;
    if (!options_.bags.empty()) return ForFolder(first, last);
    if (first == last) return With(kAbsent, first, kAbsent);
    const bool is_musk =
        last > first + 2 && StartsWithNames(first) && std::ranges::all_of(Values(last), IsBinary);
    std::optional<Columns> usual =
        is_musk ? With(first, last, first + 1) : With(first + 1, first, kAbsent);
    if (!options_.expected) return usual;

    std::vector<std::optional<Columns>> layouts = {usual};
    const Columns& trained = options_.expected->columns;
    if (trained.count == heading_.width && !trained.features.empty())
      layouts.push_back(Agreed(trained));
    if (!options_.needs_labels) {
      layouts.push_back(With(first, kAbsent, kAbsent));
      if (trained.has(kInstance) && StartsWithNames(first))
        layouts.push_back(With(first, kAbsent, first + 1));
    }
    std::erase_if(layouts, [&](const std::optional<Columns>& layout) {
      return !layout || !layout->has(kBag) ||
             std::ssize(layout->features) != options_.expected->Sources();
    });
    if (layouts.empty()) return usual;
    Columns best =
        *std::ranges::max(layouts, {}, [&](const auto& layout) { return Likelihood(*layout); });
    // A labelled file that lacks a feature is as wide as one without labels.
    if (usual && LooksLikeLabels(best.roles[kBag]) && Likelihood(*usual) >= kConvincing)
      layouts.push_back(usual);
    for (const std::optional<Columns>& rival : layouts) {
      if (Likelihood(*rival) < Likelihood(best) ||
          (rival->roles[kBag] == best.roles[kBag] && rival->features == best.features))
        continue;
      place.Refuse("it is not clear whether the bag is column ", best.roles[kBag] + 1, ", with ",
                   best.features.size(), " features as the model takes, or column ",
                   rival->roles[kBag] + 1, ", with ", rival->features.size(), "; pass ",
                   Setting{"bag_column"}, ", and ", Setting{"label_column"},
                   " if there are labels");
    }
    return best;
  }

 private:
  /// What each sign adds to the likelihood of a layout.
  static constexpr int kOneLabelForEachBag = 4, kKnownLabels = 2, kUnknownLabels = -1;
  static constexpr int kBagsOfSeveralRows = 1, kBagsNamedLikeLabels = -2;
  static constexpr int kImpossible = kUnknownLabels + kBagsNamedLikeLabels - 1;
  static constexpr int kConvincing = kOneLabelForEachBag + kKnownLabels + kBagsOfSeveralRows;

  Fields Values(int column) const {
    Fields values;
    for (const Sample& row : heading_.rows) {
      if (std::ssize(row.fields) >= heading_.width) values.emplace_back(row.fields[column]);
    }
    return values;
  }

  /// Whether rows start as Musk's do: with a bag's name, and an instance's that no other row has.
  bool StartsWithNames(int first) const {
    const Fields second = Values(first + 1);
    return std::ranges::none_of(Values(first), LooksLikeValue) &&
           std::set(second.begin(), second.end()).size() == second.size();
  }

  std::optional<Columns> With(int bag, int label, int instance) const {
    Columns layout;
    layout.roles[kBag] = bag;
    layout.roles[kLabel] = label;
    layout.roles[kInstance] = instance;
    for (int c = heading_.has_row_names ? 1 : 0; c < heading_.width; ++c) {
      if (c != bag && c != label && c != instance) layout.features.push_back(c);
    }
    return Agreed(layout);
  }

  std::optional<Columns> ForFolder(int first, int last) const {
    if (last == first + 1) return With(first, last, Columns::kNone);
    const Columns* trained = options_.expected ? &options_.expected->columns : nullptr;
    if (trained != nullptr && trained->count == heading_.width && !trained->more_labels.empty() &&
        trained->features.empty())
      return Agreed(*trained);
    return With(first, Columns::kNone, Columns::kNone);
  }

  std::optional<Columns> Agreed(Columns layout) const {
    for (const Role role : {kBag, kLabel}) {
      if (given_.has(role) && given_.roles[role] != layout.roles[role]) return std::nullopt;
    }
    if (!given_.has(kBag) && layout.has(kBag) && taken_[layout.roles[kBag]])
      layout.roles[kBag] = Columns::kNone;
    std::erase_if(layout.features, [&](int column) { return taken_[column]; });
    return layout;
  }

  bool IsKnownLabel(std::string_view field) const {
    return classes_.empty() ? LooksNumeric(field) : classes_.contains(LooseKey(field));
  }

  /// Whether a column holds the model's classes, or fractions, as no bag's name does.
  bool LooksLikeLabels(int column) const {
    const Fields values = Values(column);
    return std::ranges::any_of(values, IsFraction) ||
           (!classes_.empty() && std::ranges::all_of(values, [&](std::string_view field) {
             return IsKnownLabel(field);
           }));
  }

  int Likelihood(const Columns& layout) const {
    if (!layout.has(kBag)) return kImpossible;
    const Fields bags = Values(layout.roles[kBag]);
    if (std::ranges::all_of(bags, IsMissing)) return kImpossible;
    const Fields labels = layout.has(kLabel) ? Values(layout.roles[kLabel]) : Fields(bags.size());
    std::map<std::string_view, std::string_view> label_of;
    bool agree = true, has_labels = false, are_known = true;
    for (size_t row = 0; row < bags.size(); ++row) {
      const std::string_view before = label_of.emplace(bags[row], labels[row]).first->second;
      agree = agree && (before == labels[row] || (IsBinary(before) && IsBinary(labels[row])));
      if (IsMissing(labels[row])) continue;
      has_labels = true;
      are_known = are_known && IsKnownLabel(labels[row]);
    }
    return (agree ? kOneLabelForEachBag : 0) +
           (has_labels ? (are_known ? kKnownLabels : kUnknownLabels) : 0) +
           (label_of.size() < bags.size() ? kBagsOfSeveralRows : 0) +
           (LooksLikeLabels(layout.roles[kBag]) ? kBagsNamedLikeLabels : 0);
  }

  const Heading& heading_;
  const ReadOptions& options_;
  const Columns& given_;
  const std::vector<bool>& taken_;
  std::set<std::string> classes_;
};

}  // namespace

std::optional<Columns> ChooseLayout(const Heading& heading, const ReadOptions& options,
                                    const Columns& given, const std::vector<bool>& taken,
                                    const Place& place) {
  return Layouts(heading, options, given, taken).Choose(place);
}

}  // namespace sheaf::mil
