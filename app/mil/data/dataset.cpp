#include "mil/data/dataset.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "mil/data/bag_file.h"

namespace mil {

using namespace sheaf;

namespace {

/// Compares two rows of a table by their bytes, which gives missing values a place too.
class RowOrder {
 public:
  explicit RowOrder(const XTensor& table) : rows_(table) {}

  std::strong_ordering operator()(int64_t a, int64_t b) const {
    return std::memcmp(rows_[a], rows_[b], rows_.width() * sizeof(float)) <=> 0;
  }

 private:
  Instances rows_;
};

}  // namespace

Indices Count(int64_t count) {
  Indices numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void SortBy(Indices& numbers, const std::function<bool(int64_t, int64_t)>& before) {
  std::stable_sort(numbers.begin(), numbers.end(),
                   [&](int64_t a, int64_t b) { return before(a, b); });
}

int64_t Dataset::instances() const {
  return std::accumulate(bags.begin(), bags.end(), int64_t{0},
                         [](int64_t sum, const Bag& bag) { return sum + bag.size; });
}

Indices Dataset::OwnOf(std::span<const int64_t> some) const {
  Indices own(some.begin(), some.end());
  std::erase_if(own, [&](int64_t bag) { return !Owns(bags[bag]); });
  return own;
}

void Dataset::Deal(const Ranks& among, const Indices& sizes) {
  ranks = &among;
  if (!among.are_several()) return;
  Indices largest_first = Count(size()), loads(among.size);
  SortBy(largest_first, [&](int64_t a, int64_t b) { return sizes[a] > sizes[b]; });
  for (const int64_t bag : largest_first) {
    const auto least = std::ranges::min_element(loads);
    bags[bag].owner = static_cast<int>(least - loads.begin());
    *least += sizes[bag];
  }
}

int64_t Stored::bytes() const {
  return features.size() * BytesOf(features.dtype()) +
         (coords.defined() ? coords.size() * BytesOf(coords.dtype()) : 0);
}

uint64_t Stored::Digest() const {
  const auto hash = [](const XTensor& x) {
    return std::hash<std::string_view>()(
        {static_cast<const char*>(x.data()), static_cast<size_t>(Stored{x}.bytes())});
  };
  return hash(features) + (coords.defined() ? 3 * hash(coords) : 0);
}

Stored Dataset::Reread(const Source& source) const {
  Stored stored = ReadBagFile(source.file);
  if (stored.features.shape() != Shape{source.size, width()} || stored.Digest() != source.digest)
    Place{source.file}.Refuse("the file changed while it was in use; restore it, or start again");
  return stored;
}

Instances Dataset::Load(int64_t bag) const {
  if (in_memory()) return Instances(table, bags[bag].rows);
  std::vector<XTensor> parts;
  for (const Source& source : bags[bag].sources) {
    if (source.size == 0) continue;
    const Stored stored = source.kept.features.defined() ? source.kept : Reread(source);
    parts.push_back(Cast(To(stored.features, Device::Cpu()), DataType::Float32));
  }
  return Instances(parts.size() == 1 ? parts[0] : Concatenate(parts));
}

void Dataset::KeepOn(Device device, XTensor& features) const {
  const int64_t bytes = Stored{features}.bytes();
  if (features.device() == device || !device.is_cuda() || bytes > room_on_gpu) return;
  features = To(features, device);
  room_on_gpu -= bytes;
}

void Dataset::ForEachSummary(const Indices& some,
                             const std::function<void(size_t, const Summary&)>& visit) const {
  constexpr size_t kSharedBytes = 16 << 20;
  const bool is_shared = ranks->are_several() && !in_memory();
  const size_t step = is_shared ? kSharedBytes / (width() * sizeof(FeatureSummary)) + 1 : 1;
  for (size_t first = 0; first < some.size(); first += step) {
    std::vector<Summary> summaries(std::min(step, some.size() - first));
    for (size_t i = 0; i < summaries.size(); ++i) {
      const Bag& bag = bags[some[first + i]];
      if (is_shared && !Owns(bag)) continue;
      summaries[i] = bag.summary.empty() ? Summarize(Load(some[first + i])) : bag.summary;
    }
    if (is_shared) {
      ranks->Share(
          summaries.size(), [&](size_t i) { return bags[some[first + i]].owner; },
          [&](size_t i, Parcel& parcel) { parcel(summaries[i]); });
    }
    for (size_t i = 0; i < summaries.size(); ++i) visit(first + i, summaries[i]);
  }
}

void Dataset::DropEmptyBags() {
  std::erase_if(bags, [](const Bag& bag) { return bag.size == 0; });
}

Indices Dataset::CanonicalOrder() const {
  Indices order = Count(size());
  SortBy(order, [&](int64_t a, int64_t b) {
    return std::tie(bags[a].labels, bags[a].name) < std::tie(bags[b].labels, bags[b].name);
  });
  if (!in_memory()) return order;
  const RowOrder compare(table);
  SortBy(order, [&](int64_t a, int64_t b) {
    const Indices &left = bags[a].rows, &right = bags[b].rows;
    return std::is_lt(std::lexicographical_compare_three_way(left.begin(), left.end(),
                                                             right.begin(), right.end(), compare));
  });
  return order;
}

std::vector<Indices> Dataset::GroupsOf(const Indices& some) const {
  std::vector<Indices> groups;
  std::map<std::string_view, size_t> position;
  for (const int64_t bag : some) {
    const std::string& group = bags[bag].group;
    const size_t at =
        group.empty() ? groups.size() : position.emplace(group, groups.size()).first->second;
    groups.resize(std::max(groups.size(), at + 1));
    groups[at].push_back(bag);
  }
  return groups;
}

void SetTable(Dataset& data, XTensor table, const Indices& keys) {
  const Segments split = KeySplit(FromVector(keys, {std::ssize(keys)}), data.size());
  for (int64_t k = 0; k < data.size(); ++k)
    data.bags[k].rows = split.members(k).ToVector<int64_t>();
  ReplaceTable(data, std::move(table));
}

void ReplaceTable(Dataset& data, XTensor table) {
  data.kept_table = data.table = std::move(table);
  data.schema.width = data.table.dim(1);
  const RowOrder compare(data.table);
  for (int64_t k = 0; k < data.size(); ++k) {
    Bag& bag = data.bags[k];
    bag.size = std::ssize(bag.rows);
    SortBy(bag.rows, [&](int64_t a, int64_t b) {
      const std::strong_ordering order = compare(a, b);
      return std::is_eq(order) ? a < b : std::is_lt(order);
    });
    if (bag.size != 0) bag.contents = ContentsOf(data.Load(k));
  }
}

}  // namespace mil
