#include "sheaf/mil/model/profile.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "sheaf/mil/data/tree.h"

namespace sheaf::mil {
namespace {

/// Fewer training bags than this do not show what is usual, so nothing is refused as unusual.
constexpr int64_t kFewestProfiled = 20;

/// What fewer bags than this show of a feature, whether training bags or new ones, may be chance.
constexpr double kFewestWitnesses = 12;

/// The level and the field of each. Dates and ages are left out, as they move on with time.
std::vector<std::pair<int, int>> NumbersIn(const TreeSchema& tree) {
  std::vector<std::pair<int, int>> numbers;
  for (int level = 0; level < std::ssize(tree.levels); ++level) {
    for (int f = 0; f < std::ssize(tree.levels[level].fields); ++f) {
      if (tree.levels[level].fields[f].kind == FieldKind::Number) numbers.emplace_back(level, f);
    }
  }
  return numbers;
}

std::string NameOfProfiled(const Schema& schema, int64_t feature) {
  if (feature >= schema.width) {
    const auto [level, field] = NumbersIn(schema.tree)[feature - schema.width];
    return "field " + Quoted(schema.tree.PathOf(level, field));
  }
  const int64_t source = schema.SourceOf(feature);
  return "feature " +
         (schema.features.empty() ? Text(source + 1) : Quoted(schema.features[source]));
}

/// As ForEachSummary, with the numbers of a bag's tree.
void ForEachProfile(const Cohort& data, const Ranks& team, const Indices& some,
                    const std::function<void(size_t, const Summary&)>& visit) {
  constexpr int64_t kEnoughRows = 1024;
  const std::vector<std::pair<int, int>> numbers = NumbersIn(data.schema.tree);
  if (numbers.empty()) return ForEachSummary(data, team, some, visit);
  ForEachSummary(data, team, some, [&](size_t i, Summary summary) {
    const Tree tree = TreesOf(data, {&some[i], 1}, kEnoughRows);
    for (const auto& [level, field] : numbers) {
      FeatureSummary& own = summary.emplace_back();
      for (const double number : tree[level].columns[field].numbers) {
        const auto narrow = static_cast<float>(number);
        if (!std::isnan(number)) own.Merge({1, number, 0, narrow, narrow});
      }
    }
    visit(i, summary);
  });
}

/// The root mean square distance of some rows from `point`.
double SpreadAbout(const FeatureSummary& rows, double point) {
  return std::sqrt(std::pow(rows.mean - point, 2) + rows.squares / rows.count);
}

/// Root mean squares of a bag's means in standard units.
struct Distance {
  /// Of their inverse hyperbolic sines, so that one wild feature shows but swamps no others.
  double whole = 0;
  /// The same with a cap on each, so that it takes many features to raise it.
  double broad = 0;
  bool is_known = false;  ///< Whether the bag has a value of any feature that varied.
};

Distance DistanceOf(const Profile& profile, const Summary& bag) {
  constexpr double kCap = 2;
  double whole = 0, broad = 0, count = 0;
  for (size_t f = 0; f < bag.size(); ++f) {
    const Profile::Feature& feature = profile.features[f];
    if (bag[f].count == 0 || feature.deviation == 0) continue;
    const double square = std::pow(std::asinh((bag[f].mean - feature.mean) / feature.deviation), 2);
    whole += square;
    broad += std::min(square, kCap * kCap);
    ++count;
  }
  return count > 0 ? Distance{std::sqrt(whole / count), std::sqrt(broad / count), true}
                   : Distance();
}

/// The spread that is too wide for `bags` new bags to reach by chance. The longer the tail of the
/// training bags, and the fewer the new ones, the further out it lies.
double WidestOf(const Profile::Feature& feature, double bags) {
  return 3 * std::pow(std::max(feature.reach, 1.7), 1 + 3 / bags);
}

/// The same for the broad distance of one of `bags`. It is well beyond every training bag's, and
/// beyond most of a deviation in each feature and what so few `rows` vary by.
double FurthestOf(const Profile& profile, double rows, double bags) {
  return std::sqrt((std::pow(std::max(1.5 * profile.furthest, 0.75), 2) + 3 / rows) *
                   (1 + 1 / bags));
}

/// Counts the new bags that lie outside what the training bags cover.
class OutlierCounts {
 public:
  OutlierCounts(const Profile& profile, int64_t bags)
      : profile_(profile), bags_(static_cast<double>(bags)), counts_(profile.features.size()) {
    const auto known = std::ranges::count_if(
        profile.features, [](const Profile::Feature& feature) { return feature.reach > 0; });
    // A few means can all be far by chance.
    weighs_distance_ = known * bags >= 32;
  }

  /// Returns whether the bag would be refused even by itself.
  bool Add(const Summary& bag, double rows, double distance) {
    bool is_far = weighs_distance_ && distance > FurthestOf(profile_, rows, 1);
    distant_ += weighs_distance_ && distance > FurthestOf(profile_, rows, bags_) ? 1 : 0;
    for (size_t f = 0; f < bag.size(); ++f) {
      const Profile::Feature& feature = profile_.features[f];
      if (bag[f].count == 0 || feature.reach == 0) continue;
      const double spread = SpreadAbout(bag[f], feature.mean) / feature.deviation;
      if (spread > feature.reach && spread > WidestOf(feature, bags_)) {
        ++counts_[f].wide;
        is_far = is_far || (feature.varied >= kFewestWitnesses && spread > WidestOf(feature, 1));
      } else if (SpreadAbout(bag[f], 0) < feature.least / 4) {
        ++counts_[f].small;
        counts_[f].small_rows += bag[f].count;
      }
    }
    return is_far;
  }

  /// What is amiss with more than `bags` of the bags, if anything.
  std::string Fault(const Schema& schema, double bags) const {
    const auto of_bags = [&](double count) {
      return Text(" in ", count, " of the ", bags_, " bags");
    };
    std::string first;
    int64_t faults = 0;
    for (int64_t f = 0; f < std::ssize(counts_); ++f) {
      const auto [wide, small, small_rows] = counts_[f];
      const bool has_grown =
          wide > bags && std::max(wide, profile_.features[f].varied) >= kFewestWitnesses;
      // A few values can all be near 0 by chance.
      const bool has_shrunk = small > bags && small >= 3 && small_rows >= 10;
      if ((!has_grown && !has_shrunk) || ++faults > 1) continue;
      first = Text(NameOfProfiled(schema, f),
                   has_shrunk ? " is far smaller than in any training bag"
                              : " lies far outside the training bags' values",
                   of_bags(has_shrunk ? small : wide));
    }
    if (faults > 0) return faults == 1 ? first : Text(first, " (", faults, " features are off)");
    return distant_ > bags ? "the features are far from the training bags'" + of_bags(distant_)
                           : "";
  }

 private:
  struct Counts {
    double wide = 0, small = 0, small_rows = 0;
  };

  const Profile& profile_;
  double bags_;
  std::vector<Counts> counts_;  ///< For each feature.
  bool weighs_distance_;
  double distant_ = 0;
};

/// Refuses `data` for a fault, and names the setting that allows it; or warns if that is set.
void Object(const Cohort& data, const char* kind, const std::string& fault, const char* advice,
            const Setting& setting, bool is_allowed, Notices& notices) {
  if (!is_allowed) Place{data.path}.Refuse(fault, "; ", advice, ", or pass ", setting);
  notices.Warn(kind, fault);
}

/// Whether one of `bags` has so many different values that no other bag is the same by chance.
bool HasDistinctive(const Cohort& data, const Ranks& team, const Indices& bags) {
  constexpr size_t kManyValues = 12;
  bool has = false;
  ForEachProfile(data, team, bags, [&](size_t, const Summary& summary) {
    std::set<float> values;
    for (size_t f = 0; f < summary.size() && !has; ++f) {
      values.insert({summary[f].low, summary[f].high, static_cast<float>(summary[f].mean)});
      has = values.size() >= kManyValues;
    }
  });
  return has;
}

/// Whether a `share` of `count` trials is too many for a `chance`, by Chernoff's bound.
bool IsBeyondChance(double share, double count, double chance) {
  if (share <= chance) return false;
  const double divergence = share * std::log(share / chance) +
                            (share < 1 ? (1 - share) * std::log((1 - share) / (1 - chance)) : 0);
  return std::exp(-count * divergence) < 1e-3;
}

Indices DigestsOf(const Cohort& data, const Indices& bags) {
  Indices digests;
  for (const int64_t bag : bags)
    digests.push_back(static_cast<int64_t>(data.bags[bag].contents.digest));
  std::ranges::sort(digests);
  return digests;
}

}  // namespace

int64_t ProfiledIn(const Schema& schema) {
  return schema.width + std::ssize(NumbersIn(schema.tree));
}

Profile ProfileOf(const Cohort& data, const Ranks& team, const Indices& bags) {
  Summary all(ProfiledIn(data.schema));
  ForEachProfile(data, team, bags, [&](size_t, const Summary& bag) {
    for (size_t f = 0; f < all.size(); ++f) {
      if (bag[f].count > 0) all[f].Merge({1, bag[f].mean, bag[f].squares / bag[f].count});
    }
  });
  Profile profile;
  profile.digests = DigestsOf(data, bags);
  profile.encoder = data.encoder;
  for (const FeatureSummary& feature : all) {
    const double deviation = feature.count > 0 ? std::sqrt(feature.squares / feature.count) : 0;
    const bool is_known = feature.count >= kFewestProfiled && deviation > 0;
    profile.features.push_back({feature.mean, deviation, is_known ? 1.0 : 0, is_known ? 1e300 : 0});
  }
  // New bags may well lack a category.
  for (int64_t source = 0, input = 0; input < data.width(); ++source) {
    const auto found = data.schema.categories.find(source);
    if (found == data.schema.categories.end()) {
      ++input;
      continue;
    }
    for (size_t c = 0; c < found->second.size(); ++c) profile.features[input++].least = 0;
  }
  double measured = 0;
  ForEachProfile(data, team, bags, [&](size_t, const Summary& bag) {
    const auto [whole, broad, is_known] = DistanceOf(profile, bag);
    profile.usual += whole * whole;
    measured += is_known ? 1 : 0;
    profile.furthest = std::max(profile.furthest, broad);
    for (size_t f = 0; f < bag.size(); ++f) {
      auto& [mean, deviation, reach, least, varied] = profile.features[f];
      if (bag[f].count == 0 || reach == 0) continue;
      const double spread = SpreadAbout(bag[f], mean) / deviation;
      reach = std::max(reach, spread);
      varied += spread >= 0.5 ? 1 : 0;
      least = std::min(least, SpreadAbout(bag[f], 0));
    }
  });
  profile.usual = std::sqrt(profile.usual / std::max(measured, 1.0));
  // These come from single bags, and are rounded so that they give no value away.
  for (Profile::Feature& feature : profile.features) {
    feature.reach = std::ceil(4 * feature.reach) / 4;
    feature.least = std::exp2(std::floor(std::log2(feature.least)));
  }
  return profile;
}

std::vector<double> NoveltyOf(const Profile& profile, const Cohort& data, const Ranks& team,
                              const Indices& bags, bool allows_shift, Notices& notices) {
  const Setting allow{"allow_shift"};
  if (!profile.encoder.empty() && !data.encoder.empty() && data.encoder != profile.encoder)
    Object(data, "shift",
           Text("the features are from the encoder ", Quoted(data.encoder),
                ", but the model was trained on those of ", Quoted(profile.encoder)),
           "extract them with that one", allow, allows_shift, notices);
  std::vector<double> novelty;
  OutlierCounts departures(profile, std::ssize(bags));
  Indices far;
  ForEachProfile(data, team, bags, [&](size_t i, const Summary& summary) {
    const auto [whole, broad, is_known] = DistanceOf(profile, summary);
    novelty.push_back(is_known ? whole / std::max(profile.usual, 1e-3) : NAN);
    if (departures.Add(summary, static_cast<double>(data.bags[bags[i]].size), broad))
      far.push_back(bags[i]);
  });
  constexpr double kFewBags = 4;
  if (const std::string fault = departures.Fault(data.schema, static_cast<double>(bags.size()) / 2);
      !fault.empty()) {
    Object(data, "shift", fault, "check the units and how the features were made", allow,
           allows_shift, notices);
  } else if (const std::string some = departures.Fault(data.schema, kFewBags); !some.empty()) {
    notices.Warn("novel_bags", some, "; their novelty shows which");
  } else if (!far.empty()) {
    notices.Warn("novel_bags", far.size(), " of the ", bags.size(), " bags, such as ",
                 Quoted(data.bags[far[0]].name),
                 ", are unlike any training bag; their novelty shows which");
  }
  return novelty;
}

void CheckAreHeldOut(const Profile& profile, const Cohort& data, const Ranks& team,
                     const Indices& bags, bool allows, Notices& notices) {
  const auto copies_of = [&](int64_t digest) {
    return std::ranges::equal_range(profile.digests, digest).size();
  };
  Indices known = bags;
  std::erase_if(known, [&](int64_t bag) {
    const Contents& contents = data.bags[bag].contents;
    return !contents.has_values || copies_of(static_cast<int64_t>(contents.digest)) == 0;
  });
  if (known.empty()) return;
  const std::string fault =
      Text(known.size(), " of the ", bags.size(), " bags, such as ",
           Quoted(data.bags[known[0]].name), ", have the same rows as a training bag");
  // After Good and Turing, a new bag is like a training bag about as often as one of those is like
  // another. That none is leaves a chance of up to 3 in their number.
  const auto repeated = static_cast<double>(
      std::ranges::count_if(profile.digests, [&](int64_t one) { return copies_of(one) > 1; }));
  const double unseen = repeated == 0 && HasDistinctive(data, team, known) ? 0 : 3,
               count = static_cast<double>(bags.size());
  if (DigestsOf(data, bags) == profile.digests ||
      IsBeyondChance(static_cast<double>(known.size()) / count, count,
                     (repeated + unseen) / static_cast<double>(profile.digests.size()))) {
    Object(data, "training_bags", fault, "the scores would flatter the model, so leave them out",
           {"allow_training_bags"}, allows, notices);
  } else {
    notices.Add("training_bags", fault, ", as bags of this kind may by chance");
  }
}

}  // namespace sheaf::mil
