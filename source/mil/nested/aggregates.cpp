#include "sheaf/mil/nested/aggregates.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "sheaf/tensor/state.h"

namespace sheaf::mil {
namespace {

Reduction ReductionOf(Statistic statistic) {
  using enum Reduction;
  constexpr std::array kReductions = {Count, Count, Count, Sum, Mean, Min, Max, Std, First, Last};
  return kReductions[static_cast<int>(statistic)];
}

/// Sums of numbers that fit a float may not.
void Store(float& to, double value) {
  to = static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
}
void Store(double& to, double value) { to = value; }

/// Each of some values' part in a statistic of them, up to a factor. A sum or a mean that is high
/// is so for the values above the mean.
std::vector<double> PartsIn(Statistic statistic, const std::vector<double>& values, double side) {
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  const auto [low, high] = std::ranges::minmax(values);
  std::vector<double> parts(values.size(), 1);
  for (size_t i = 0; i < values.size(); ++i) {
    switch (statistic) {
      case Statistic::First:
      case Statistic::Last:
        parts[i] = i == (statistic == Statistic::First ? 0 : values.size() - 1) ? 1 : 0;
        break;
      case Statistic::Min:
      case Statistic::Max:
        parts[i] = values[i] == (statistic == Statistic::Min ? low : high) ? 1 : 0;
        break;
      case Statistic::Deviation:
        parts[i] = std::pow(values[i] - mean, 2);
        break;
      case Statistic::Sum:
      case Statistic::Mean:
        parts[i] = std::max(side < 0 ? mean - values[i] : values[i] - mean, 0.0);
        break;
      default:
        break;
    }
  }
  if (std::ranges::max(parts) == 0) std::ranges::fill(parts, 1);
  return parts;
}

/// How much of its part a value keeps, from its standard `score`. A maximum that is low is so for
/// want of high values, which is not the doing of an ordinary one.
double KeptOfPart(Statistic statistic, double side, double score) {
  constexpr double kUnusual = 2;
  if (statistic == Statistic::Count || statistic >= Statistic::First) return 1;
  if (statistic == Statistic::Deviation && side < 0) return 0;
  const double along = statistic == Statistic::Deviation ? std::abs(score)
                       : side < 0                        ? -score
                                                         : score;
  return std::clamp(along / kUnusual, 0.0, 1.0);
}

/// Evenly among the rows that have a value, of which there must be some.
void SpreadOver(std::span<const int64_t> rows, double effect, const std::vector<double>& numbers,
                std::vector<double>& credits) {
  const auto count =
      std::ranges::count_if(rows, [&](int64_t row) { return !std::isnan(numbers[row]); });
  for (const int64_t row : rows)
    credits[row] += std::isnan(numbers[row]) ? 0 : effect / static_cast<double>(count);
}

/// How far each of `numbers` is above the mean of its sample's.
std::vector<double> AboveTheirMeans(std::vector<double> numbers, const Indices& starts) {
  for (size_t sample = 0; sample + 1 < starts.size(); ++sample) {
    const std::span own(numbers.begin() + starts[sample], numbers.begin() + starts[sample + 1]);
    FeatureSummary all;
    for (const double number : own) {
      if (!std::isnan(number)) all.Merge({.count = 1, .mean = number});
    }
    for (double& number : own) number -= all.mean;
  }
  return numbers;
}

}  // namespace

int64_t WidthOf(const std::vector<Block>& blocks) {
  int64_t width = 0;
  for (const Block& block : blocks) width += block.is_inner ? 0 : block.width();
  return width;
}

Aggregates::Aggregates(const Coder& coder, const std::vector<Block>& blocks, const CodedTree& tree)
    : schema_(coder.schema()),
      coding_(coder.coding()),
      blocks_(blocks),
      tree_(tree),
      inner_(tree.size()) {
  for (const Block& block : blocks) {
    if (!block.is_inner) continue;
    const int parent = schema_.levels[block.level].parent;
    std::vector<double> values(tree[parent].size() * block.width());
    Reduce(block, values.data(), block.width());
    for (int64_t column = 0, width = block.width(); column < width; ++column) {
      std::vector<double>& numbers = inner_[parent].emplace_back(tree[parent].size());
      for (size_t row = 0; row < numbers.size(); ++row) numbers[row] = values[row * width + column];
    }
  }
}

const std::vector<double>& Aggregates::NumbersOf(int level, int number) const {
  const std::vector<TreeColumn>& columns = tree_[level].columns;
  return number < std::ssize(columns) ? columns[number].numbers
                                      : inner_[level][number - columns.size()];
}

const Aggregates::Cells& Aggregates::CellsOf(const Block& block) const {
  const auto [known, is_new] =
      cells_.try_emplace({block.level, block.is_inner, block.latest, block.by, block.categories});
  Cells& cells = known->second;
  if (!is_new) return cells;
  const CodedRows& rows = tree_[block.level];
  if (block.by != kNoField) {
    const Cells& whole =
        CellsOf({.level = block.level, .is_inner = block.is_inner, .latest = block.latest});
    return cells = SplitBy(whole, rows.categories[block.by], block.categories);
  }
  const Indices& groups = block.is_inner ? rows.offsets : rows.starts;
  if (block.latest == 0) {
    cells.offsets = groups;
    cells.members = Count(rows.size());
  } else {
    for (size_t group = 1, list = 0; group < groups.size(); ++group) {
      for (; list + 1 < rows.offsets.size() && rows.offsets[list + 1] <= groups[group]; ++list) {
        const int64_t end = rows.offsets[list + 1],
                      count = std::min(block.latest, end - rows.offsets[list]);
        cells.members.resize(cells.members.size() + count);
        std::iota(cells.members.end() - count, cells.members.end(), end - count);
      }
      cells.offsets.push_back(std::ssize(cells.members));
    }
  }
  cells.totals.resize(groups.size() - 1);
  for (size_t group = 0; group < cells.totals.size(); ++group)
    cells.totals[group] = cells.offsets[group + 1] - cells.offsets[group];
  return cells;
}

/// A counting sort within each group. The rows of other categories are dropped.
Aggregates::Cells Aggregates::SplitBy(const Cells& whole, const std::vector<int32_t>& places,
                                      int64_t categories) {
  const auto count = static_cast<uint32_t>(categories);
  const auto cell_of = [&](int64_t row) {
    return std::min(static_cast<uint32_t>(places[row]), count);
  };
  Cells cells{Indices(whole.totals.size() * count + 1), Indices(whole.members.size()),
              whole.totals};
  Indices next(count + 1);
  for (size_t group = 0; group < whole.totals.size(); ++group) {
    const std::span own(whole.members.data() + whole.offsets[group], whole.totals[group]);
    std::ranges::fill(next, 0);
    for (const int64_t row : own) ++next[cell_of(row)];
    int64_t* const offsets = &cells.offsets[group * count];
    for (uint32_t c = 0; c < count; ++c)
      offsets[c + 1] = offsets[c] + std::exchange(next[c], offsets[c]);
    // Those others land where the next group's rows will be.
    next[count] = offsets[count];
    for (const int64_t row : own) cells.members[next[cell_of(row)]++] = row;
  }
  cells.members.resize(cells.offsets.back());
  return cells;
}

template <class T>
void Aggregates::Reduce(const Block& block, T* out, int64_t stride) const {
  const Cells& cells = CellsOf(block);
  const int64_t width = block.cell_width(), numbers = std::ssize(block.numbers),
                members = std::ssize(cells.members);
  const auto add_column = [&](const auto& value_of) {
    for (int64_t group = 0, cell = 0; group < std::ssize(cells.totals); ++group) {
      for (int64_t category = 0; category < block.categories; ++category)
        Store(out[group * stride + category * width], value_of(group, cell++));
    }
    ++out;
  };
  for (const Statistic statistic : block.of_rows) {
    add_column([&](int64_t group, int64_t cell) {
      return static_cast<double>(cells.offsets[cell + 1] - cells.offsets[cell]) /
             (statistic == Statistic::Share ? static_cast<double>(cells.totals[group]) : 1);
    });
  }
  if (numbers == 0) return;
  const XTensor x = detail::Empty({members, numbers}, DataType::Float64, Device::Cpu());
  double* const gathered = x.data<double>();
  bool has_gaps = false;
  for (int64_t n = 0; n < numbers; ++n) {
    const double* const values = NumbersOf(block.level, block.numbers[n]).data();
    const int64_t* const rows = cells.members.data();
    for (int64_t m = 0; m < members; ++m)
      has_gaps |= std::isnan(gathered[m * numbers + n] = values[rows[m]]);
  }
  const Segments bags = Segments::FromOffsets(cells.offsets);
  for (const Statistic statistic : block.statistics) {
    ReduceOptions options{.skip_nan = has_gaps};
    if (statistic > Statistic::Sum) options.empty = NAN;
    const XTensor reduced =
        Cast(ReduceSegmented(x, bags, ReductionOf(statistic), options), x.dtype());
    const double* const values = reduced.data<double>();
    for (int64_t n = 0; n < numbers; ++n)
      add_column([&](int64_t, int64_t cell) { return values[cell * numbers + n]; });
  }
}

void Aggregates::Write(float* out, int64_t stride) const {
  for (const Block& block : blocks_) {
    if (block.is_inner) continue;
    Reduce(block, out, stride);
    out += block.width();
  }
}

std::optional<double> Aggregates::CreditRows(double effect, Statistic statistic, double side,
                                             int level, int number, std::span<const int64_t> rows,
                                             std::vector<double>& credits) const {
  const std::vector<double>& numbers = NumbersOf(level, number);
  Indices present;
  std::vector<double> values;
  for (const int64_t row : rows) {
    if (std::isnan(numbers[row])) continue;
    present.push_back(row);
    values.push_back(numbers[row]);
  }
  if (values.empty()) return std::nullopt;
  const std::vector<double> parts = PartsIn(statistic, values, side);
  const double each = effect / std::accumulate(parts.begin(), parts.end(), 0.0);
  const std::vector<FieldCoding>& fields = coding_[level].fields;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] == 0) continue;
    // Nothing says what is usual of a further number.
    double kept = 1;
    if (number < std::ssize(fields)) {
      const FieldCoding& field = fields[number];
      const int32_t scale =
          field.key == kNoField ? 0 : tree_[level].categories[field.key][present[i]] + 1;
      kept = KeptOfPart(statistic, side, (values[i] - field.centres[scale]) / field.spreads[scale]);
    }
    credits[present[i]] += each * parts[i] * kept;
    effect -= each * parts[i] * kept;
  }
  return effect;
}

void Aggregates::CreditBlock(const Block& block, const double* effects, const double* sides,
                             int64_t stride, Credits& credits) const {
  const Cells& cells = CellsOf(block);
  LevelCredits& own = credits[block.level];
  const int parent = schema_.levels[block.level].parent;
  const std::vector<FieldCoding>& fields = coding_[block.level].fields;
  const Indices all = Count(tree_[block.level].size());
  const Indices& groups = block.is_inner ? tree_[block.level].offsets : tree_[block.level].starts;
  // What a list lacks is the doing of all its rows, or if it has none its own, as its length is.
  const auto credit_absence = [&](int64_t group, int field, double effect) {
    if (field != kNoField && groups[group] < groups[group + 1]) {
      for (int64_t row = groups[group]; row < groups[group + 1]; ++row)
        own.fields[field][row] += effect / static_cast<double>(groups[group + 1] - groups[group]);
    } else if (block.is_inner) {
      own.lists[group] += effect;
    } else {
      int level = block.level;
      for (int above = parent; tree_[above].starts[group] == tree_[above].starts[group + 1];)
        above = schema_.levels[level = above].parent;
      const Indices& starts = tree_[schema_.levels[level].parent].starts;
      for (int64_t list = starts[group]; list < starts[group + 1]; ++list)
        credits[level].lists[list] +=
            effect / static_cast<double>(starts[group + 1] - starts[group]);
    }
  };
  for (int64_t cell = 0; cell + 1 < std::ssize(cells.offsets); ++cell) {
    const int64_t group = cell / block.categories;
    const std::span rows(cells.members.data() + cells.offsets[cell],
                         cells.offsets[cell + 1] - cells.offsets[cell]);
    int64_t at = group * stride + cell % block.categories * block.cell_width();
    for (const int64_t end = at + std::ssize(block.of_rows); at < end; ++at) {
      // Rows that are too few are not to blame for that.
      if (block.by == kNoField || rows.empty() || sides[at] < 0) {
        credit_absence(group, block.by, effects[at]);
        continue;
      }
      for (const int64_t row : rows)
        own.fields[block.by][row] += effects[at] / static_cast<double>(rows.size());
    }
    for (size_t n = 0; n < block.numbers.size(); ++n) {
      const int number = block.numbers[n];
      std::optional<double> rest;
      for (size_t s = 0, column = at + n; s < block.statistics.size();
           ++s, column += block.numbers.size()) {
        if (effects[column] == 0) continue;
        const std::optional<double> left =
            CreditRows(effects[column], block.statistics[s], sides[column], block.level, number,
                       rows, own.fields[number]);
        if (left) {
          rest = rest.value_or(0) + *left;
        } else {
          credit_absence(group, number, effects[column]);
        }
      }
      if (!rest) continue;
      // The rest is the doing of the whole list, or of all its rows that measure the same thing.
      const bool is_keyed = number < std::ssize(fields) && fields[number].key == block.by;
      SpreadOver(is_keyed
                     ? rows
                     : std::span(all).subspan(groups[group], groups[group + 1] - groups[group]),
                 *rest, NumbersOf(block.level, number), own.fields[number]);
    }
  }
}

void Aggregates::Credit(const double* effects, const double* sides, int64_t stride,
                        Credits& credits) const {
  for (size_t level = 0; level < tree_.size(); ++level)
    credits[level].fields.resize(tree_[level].columns.size() + inner_[level].size(),
                                 std::vector<double>(tree_[level].size()));
  for (int64_t first = 0; const Block& block : blocks_) {
    if (block.is_inner) continue;
    CreditBlock(block, effects + first, sides + first, stride, credits);
    first += block.width();
  }
  // What the further numbers got goes on to their own rows, and leaves the fields alone.
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    if (!block->is_inner) continue;
    const int parent = schema_.levels[block->level].parent;
    std::vector<std::vector<double>>& taken = credits[parent].fields;
    const int64_t width = block->width(), rows = tree_[parent].size();
    std::vector<double> inner_effects(rows * width), inner_sides(rows * width);
    for (int64_t column = width - 1; column >= 0; --column, taken.pop_back()) {
      const std::vector<double> above = AboveTheirMeans(
          NumbersOf(parent, static_cast<int>(taken.size()) - 1), tree_[parent].starts);
      for (int64_t row = 0; row < rows; ++row) {
        inner_effects[row * width + column] = taken.back()[row];
        inner_sides[row * width + column] = above[row];
      }
    }
    CreditBlock(*block, inner_effects.data(), inner_sides.data(), width, credits);
  }
}

}  // namespace sheaf::mil
