// Counts, ranks, lists of quantiles, weighted moments, searches, reductions over ranges, windows
// and ids, and changes of rows in place.
#include "table/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "table/reference.h"

namespace sheaf::test {
namespace {

namespace ref = reference;

std::vector<double> Ranks(const Sample& s, RankMethod method, bool descending) {
  std::vector<double> ranks(s.x.size(), NAN);
  if (std::ranges::any_of(s.x, [](double x) { return std::isnan(x); })) return ranks;
  std::map<double, std::vector<size_t>> equals;
  for (size_t i = 0; i < s.x.size(); ++i) equals[descending ? -s.x[i] : s.x[i]].push_back(i);
  double before = 0, run = 0;
  for (const auto& [value, places] : equals) {
    const auto count = static_cast<double>(places.size());
    ++run;
    for (double own = before; const size_t i : places) {
      const std::vector<double> each = {before + (count + 1) / 2, before + 1, before + count, run,
                                        ++own};
      ranks[i] = each[static_cast<size_t>(method)];
    }
    before += count;
  }
  return ranks;
}

double Distinct(const Sample& s) {
  std::map<std::pair<bool, double>, int> seen;
  for (const double x : s.x) ++seen[{std::isnan(x), std::isnan(x) ? 0 : x}];
  return static_cast<double>(seen.size());
}

double WeightedVariance(const Sample& s) {
  const long double mean = ref::Mean(s);
  long double squares = 0, total = 0;
  for (size_t i = 0; i < s.x.size(); ++i) {
    squares += s.weights[i] * (s.x[i] - mean) * (s.x[i] - mean);
    total += s.weights[i];
  }
  const bool are_equal = std::ranges::all_of(s.x, [&](double x) { return x - s.x[0] == 0; });
  return static_cast<double>((are_equal ? 0 : squares) / total);
}

/// The rows here share most of their kernels with others, so they take every third problem, and the
/// largest.
Problems Thinned(const Problems& all) {
  return [all] {
    const std::vector<Problem> given = all();
    std::vector<Problem> some = {
        std::ranges::max(given, {}, [](const Problem& p) { return p.inputs[0].shape.size(); })};
    for (size_t i = 0; i < given.size(); i += 3) some.push_back(given[i]);
    return some;
  };
}

/// Ranges of every length and alignment, some empty, which leave the last row out.
BagLists RangesIn(int64_t rows) {
  BagLists bags{BagLists::Lists, {}, false};
  for (int64_t k = 0; k < std::min<int64_t>(2 * rows, 40); ++k) {
    const int64_t begin = k * k * 7 % rows;
    std::vector<int64_t>& list = bags.lists.emplace_back();
    for (int64_t row = begin; row < begin + k * k * k % (rows - begin); ++row) list.push_back(row);
  }
  return bags;
}

std::vector<Problem> RangeProblems(bool is_weighted) {
  std::vector<Problem> problems;
  for (const Shape& shape : {Shape{1}, Shape{9}, Shape{16, 3}, Shape{33, 2, 2}, Shape{1030, 5}}) {
    problems.push_back({{{shape}}, RangesIn(shape[0])});
    if (is_weighted) problems.back().inputs.push_back({shape});
  }
  return problems;
}

Case OverRanges(Case row, bool is_weighted = false) {
  row.name += "OverRanges";
  row.problems = [is_weighted] { return RangeProblems(is_weighted); };
  row.run = AsRanges(row.run);
  return row.WithoutThreads();
}

// Each row is also a query.
int64_t KeyOfRow(int64_t row) { return row % 3 - 1; }
int64_t TimeOfRow(int64_t row) { return row * 7 % 11; }
constexpr int64_t kSpan = 4;

std::vector<Problem> WindowProblems() {
  std::vector<Problem> problems;
  for (const Shape& shape : {Shape{1}, Shape{16, 3}, Shape{150, 2}}) {
    BagLists bags{BagLists::Lists, {}, false};
    for (int64_t query = 0; query < shape[0]; ++query) {
      std::vector<int64_t>& list = bags.lists.emplace_back();
      for (int64_t time = TimeOfRow(query) - kSpan; time < TimeOfRow(query); ++time) {
        for (int64_t row = 0; row < shape[0]; ++row) {
          if (KeyOfRow(row) == KeyOfRow(query) && TimeOfRow(row) == time) list.push_back(row);
        }
      }
    }
    problems.push_back({{{shape}}, bags});
  }
  return problems;
}

XTensor ForEachRow(const XTensor& x, int64_t (*of)(int64_t)) {
  std::vector<int64_t> numbers(x.dim(0));
  for (int64_t row = 0; row < x.dim(0); ++row) numbers[row] = of(row);
  return FromVector(numbers, {x.dim(0)}, x.device());
}

Case OverWindows(Case row) {
  row.name += "OverWindows";
  row.problems = WindowProblems;
  row.run = [run = row.run](Call call) {
    const XTensor keys = ForEachRow(call.in[0], KeyOfRow),
                  times = ForEachRow(call.in[0], TimeOfRow);
    call.over = Windows(keys, times, keys, times, {.span = kSpan});
    return run(call);
  };
  return row.WithoutThreads();
}

int64_t TargetOfRow(int64_t row) { return row * row % 7 + row / 50; }

/// Each row of the input goes to its target in a copy.
Case InRows(const char* name, bool adds) {
  const auto problems = [] {
    return std::vector<Problem>{{{{Shape{9}}}}, {{{Shape{16, 3}}}}, {{{Shape{700, 2, 4}}}}};
  };
  const auto run = [adds](const Call& call) {
    const XTensor x = Detach(call.in[0]), rows = ForEachRow(x, TargetOfRow);
    XTensor y = Clone(x);
    adds ? AddToRows(y, rows, x) : AssignRows(y, rows, x);
    return y;
  };
  const auto reference = [adds](const Problem& problem) {
    const Array& x = problem.inputs[0];
    const int64_t width = x.shape.size() / x.shape[0];
    Array y = x;
    for (int64_t i = 0; i < x.shape.size(); ++i) {
      double& to = y.values[TargetOfRow(i / width) * width + i % width];
      to = adds ? to + x.values[i] : x.values[i];
    }
    return y;
  };
  return Case{name, problems, run, reference}.WithoutGradient().WithoutThreads();
}

/// Over the bags that `group` makes of the rows' ids. A row whose id is -1 is in none.
Case OverIds(Case row, const char* name, int64_t (*id_of)(int64_t),
             Segments (*group)(const XTensor& ids)) {
  row.name += name;
  row.problems = [id_of] {
    std::vector<Problem> problems;
    for (const Shape& shape : {Shape{9}, Shape{16, 3}, Shape{1030, 5}, Shape{5000}}) {
      std::map<int64_t, std::vector<int64_t>> by_id;
      for (int64_t i = 0; i < shape[0]; ++i) by_id[id_of(i)].push_back(i);
      by_id.erase(-1);
      BagLists bags{BagLists::Lists, {}, false};
      for (const auto& [id, list] : by_id) bags.lists.push_back(list);
      problems.push_back({{{shape}}, bags});
    }
    return problems;
  };
  row.run = [=, run = row.run](Call call) {
    call.over = group(ForEachRow(call.in[0], id_of));
    return run(call);
  };
  return row.WithoutThreads();
}

std::vector<Case> OverEachGrouping(const Case& row) {
  const auto sparse = [](int64_t i) { return i * i % 37 * 1000003; };
  return {OverIds(row, "ByIds", sparse, [](const XTensor& ids) { return GroupBy(ids).bags; }),
          OverIds(row, "ByTwoColumns", sparse,
                  [](const XTensor& ids) {
                    return GroupBy({FloorDivide(ids, 5000000), Mod(ids, 5000000)}).bags;
                  }),
          OverIds(
              row, "ByKeysThatAreSkipped", [](int64_t i) { return i % 4 - 1; },
              [](const XTensor& keys) { return KeySplit(keys, 3, {.skip = -1}); })};
}

/// Of each three rows, the first and the last are a bag, and the second is in none.
Case ExpandedToSomeRows() {
  const auto problems = [] {
    return std::vector<Problem>{{{{Shape{1}}}}, {{{Shape{16, 3}}}}, {{{Shape{700, 2, 4}}}}};
  };
  const auto run = [](const Call& call) {
    const XTensor& y = call.in[0];
    const XTensor rows = Range(3 * y.dim(0), y.device());
    const XTensor keys = Where(Mod(rows, 3) == 1, -1, FloorDivide(rows, 3));
    // The NaN itself would spoil the checks of the gradient.
    const XTensor all = Expand(y, KeySplit(keys, y.dim(0), {.skip = -1}));
    const XTensor firsts = Range(y.dim(0), y.device()) * 3;
    return Where(IsNan(Gather(all, firsts + 1)), Gather(all, firsts) + Gather(all, firsts + 2), 7);
  };
  const auto reference = [](const Problem& problem) {
    Array twice = problem.inputs[0];
    for (double& value : twice.values) value *= 2;
    return twice;
  };
  return Case{"ExpandToSomeRows", problems, run, reference}.WithoutThreads();
}

Array Searched(const Problem& problem, bool right) {
  Array result = problem.inputs[0];
  for (double& x : result.values) {
    double place = 0;
    for (const double element : {-1.0, 0.0, 0.0, 1.0, 2.0, 2.0, 7.0})
      place += (right ? element > x : element >= x) ? 0 : 1;
    x = place;
  }
  return result;
}

}  // namespace

Run AsRanges(const Run& run) {
  return [run](Call call) {
    const int64_t rows = call.in[0].dim(0);
    std::vector<int64_t> begins, ends;
    for (const std::vector<int64_t>& list : RangesIn(rows).lists) {
      begins.push_back(list.empty() ? rows : list[0]);
      ends.push_back(begins.back() + std::ssize(list));
    }
    const auto tensor = [&](auto& v) {
      return FromVector(v, {std::ssize(v)}, call.in[0].device());
    };
    call.over = Segments::FromRanges(tensor(begins), tensor(ends), rows);
    return run(call);
  };
}

std::vector<Case> Statistics(const std::vector<Case>& earlier) {
  using enum RankMethod;
  const auto rank = [](const char* name, RankMethod method, bool descending) {
    return Transform(
               name, ALONG(Rank(x..., {.method = method, .descending = descending})),
               [=](auto& s) { return Ranks(s, method, descending); }, SortProblems)
        .WithIntegers()
        .WithoutGradient()
        .Exact();
  };
  const auto search = [](const char* name, bool right) {
    const auto run = [right](const Call& call) {
      const XTensor& x = call.in[0];
      const XTensor sorted = FromVector<float>({-1, 0, 0, 1, 2, 2, 7}, {7}, x.device());
      return SearchSorted(Cast(sorted, x.dtype()), x, {.right = right});
    };
    return Case{name, UnaryProblems, run, [right](auto& p) { return Searched(p, right); }}
        .WithIntegers()
        .WithoutGradient()
        .Exact();
  };
  std::vector<Case> rows = {
      Reduction("Count", OVER(Count(x...)), [](auto& s) { return static_cast<double>(s.x.size()); })
          .WithBools()
          .WithoutGradient()
          .WithoutThreads()
          .Exact(),
      Reduction("CountDistinct", OVER(CountDistinct(x...)), Distinct, OrderProblems)
          .WithIntegers()
          .WithoutGradient()
          .Exact(),
      rank("Rank", Average, false),
      rank("RankDense", Dense, true),
      rank("RankOrdinal", Ordinal, true),
      Reduction(
          "OneOfManyQuantiles", OVER(AmongMany(0.37, {}, x...)),
          [](auto& s) { return ref::Quantile(s, 0.37, QuantileMethod::Linear); }, OrderProblems)
          .Within(2)
          .NearZeroAsNearOne(),
      Reduction(
          "OneOfManyWeightedQuantiles", OVER(AmongMany(0.43, {.weights = call.in[1]}, x...)),
          [](auto& s) { return ref::WeightedQuantile(s, 0.43); }, WeightedOrderProblems)
          .Exact(),
      Reduction("WeightedVariance", OVER(ReduceVariance(x..., {.weights = call.in[1]})),
                WeightedVariance, WeightedProblems)
          .Within(256),
      search("SearchSorted", false),
      search("SearchSortedRight", true),
      Unary(
          "FloorDivide", [](const XTensor& x) { return FloorDivide(x, -4); },
          [](double x) { return std::isinf(x) ? NAN : std::floor(x / -4); })
          .WithIntegers()
          .WithoutGradient()
          .Exact()};
  for (Case& row : rows) row.problems = Thinned(row.problems);
  rows.push_back(OverRanges(*std::ranges::find(rows, "WeightedVariance", &Case::name), true));
  for (const std::string name :
       {"ReduceSum", "ReduceMean", "WeightedMean", "ReduceMax", "ArgMin", "ReduceLast",
        "FirstAbove0", "ReduceStd", "ReduceLogSumExp", "Median"}) {
    rows.push_back(
        OverRanges(*std::ranges::find(earlier, name, &Case::name), name.starts_with("Weighted")));
  }
  for (const std::string name : {"ReduceSum", "ReduceLast"}) {
    const Case& row = *std::ranges::find(earlier, name, &Case::name);
    rows.push_back(OverWindows(row));
    for (const Case& grouped : OverEachGrouping(row)) rows.push_back(grouped);
  }
  rows.insert(rows.end(), {InRows("AddToRows", true), InRows("AssignRows", false).Exact(),
                           ExpandedToSomeRows()});
  return rows;
}

}  // namespace sheaf::test
