#include "sheaf/mil/data/cohort.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "sheaf/tensor/state.h"

namespace sheaf::mil {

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

int64_t Cohort::instances() const {
  return std::accumulate(bags.begin(), bags.end(), int64_t{0},
                         [](int64_t sum, const Bag& bag) { return sum + bag.size; });
}

int64_t Stored::bytes() const {
  return detail::BytesOf(features) + (coords.defined() ? detail::BytesOf(coords) : 0);
}

uint64_t Stored::Digest() const {
  const auto hash = [](const XTensor& x) {
    return std::hash<std::string_view>()(
        {static_cast<const char*>(x.data()), static_cast<size_t>(detail::BytesOf(x))});
  };
  return hash(features) + (coords.defined() ? 3 * hash(coords) : 0);
}

void Cohort::DropEmptyBags() {
  std::erase_if(bags, [](const Bag& bag) { return bag.size == 0; });
}

Indices Cohort::CanonicalOrder() const {
  Indices order = Count(size());
  SortBy(order, [&](int64_t a, int64_t b) {
    return std::tie(bags[a].labels, bags[a].name) < std::tie(bags[b].labels, bags[b].name);
  });
  // The same trees may have other names, or none.
  if (!has_matrix())
    SortBy(order,
           [&](int64_t a, int64_t b) { return bags[a].contents.digest < bags[b].contents.digest; });
  if (!is_table()) return order;
  const RowOrder compare(table);
  SortBy(order, [&](int64_t a, int64_t b) {
    const Indices &left = bags[a].rows, &right = bags[b].rows;
    return std::is_lt(std::lexicographical_compare_three_way(left.begin(), left.end(),
                                                             right.begin(), right.end(), compare));
  });
  return order;
}

std::vector<Indices> Cohort::GroupsOf(const Indices& some) const {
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

std::string WhereIs(const Bag& bag) {
  return bag.line != 0 ? Text("on line ", bag.line) : "in bag " + Quoted(bag.name);
}

void SetTable(Cohort& data, XTensor table, const Indices& keys) {
  const Segments split = KeySplit(FromVector(keys, {std::ssize(keys)}), data.size());
  for (int64_t k = 0; k < data.size(); ++k)
    data.bags[k].rows = split.members(k).ToVector<int64_t>();
  ReplaceTable(data, std::move(table));
}

void ReplaceTable(Cohort& data, XTensor table) {
  data.table = std::move(table);
  data.schema.width = data.table.dim(1);
  const RowOrder compare(data.table);
  for (int64_t k = 0; k < data.size(); ++k) {
    Bag& bag = data.bags[k];
    bag.size = std::ssize(bag.rows);
    SortBy(bag.rows, [&](int64_t a, int64_t b) {
      const std::strong_ordering order = compare(a, b);
      return std::is_eq(order) ? a < b : std::is_lt(order);
    });
    if (bag.size != 0) bag.contents = ContentsOf(Instances(data.table, bag.rows));
  }
}

}  // namespace sheaf::mil
