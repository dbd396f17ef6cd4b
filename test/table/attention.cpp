// The table's attention. The first input holds the values, and the others the queries and the keys.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "table/reference.h"

namespace sheaf::test {
namespace {

using Lists = std::vector<std::vector<int64_t>>;

/// The bags of the queries for bags of keys: the same, or with `crosses` of other lengths.
Lists QueriesOf(const Lists& keys, bool crosses) {
  if (!crosses) return keys;
  Lists queries(keys.size());
  int64_t next = 0;
  for (size_t bag = 0; bag < keys.size(); ++bag) {
    queries[bag].resize(std::array{4, 1, 0, 150, 17, 2, 2}[(bag + keys.size()) % 7]);
    for (int64_t& row : queries[bag]) row = next++;
  }
  return queries;
}

int64_t MembersOf(const Lists& lists) {
  int64_t members = 0;
  for (const auto& list : lists) members += std::ssize(list);
  return members;
}

std::vector<Problem> AttentionProblems(bool crosses) {
  struct Sizes {
    std::vector<int64_t> lengths;
    int64_t heads, width, value_width;
  };
  std::vector<int64_t> tiny(150);
  for (size_t i = 0; i < tiny.size(); ++i) tiny[i] = static_cast<int64_t>(i * i % 7);
  std::vector<Problem> problems;
  for (const Sizes& sizes : std::vector<Sizes>{{{}, 2, 4, 4},
                                               {{0, 0}, 1, 3, 3},
                                               {{2, 1}, 2, 3, 0},
                                               {{1}, 1, 1, 1},
                                               {{3, 0, 1, 5}, 2, 5, 3},
                                               {{15, 16, 17, 0, 31, 33, 64, 65}, 3, 32, 32},
                                               {tiny, 2, 8, 16},
                                               {{127, 129, 2, 257}, 2, 64, 64},
                                               {{40, 70}, 2, 128, 72},
                                               {{35, 3}, 1, 136, 260},
                                               {{1100}, 1, 8, 8},
                                               {{5, 700, 0, 9}, 1, 16, 4}}) {
    const auto maker = std::array{BagLists::Lengths, BagLists::Offsets, BagLists::Offsets,
                                  BagLists::Lists}[problems.size() % 4];
    std::vector<int64_t> rows(std::reduce(sizes.lengths.begin(), sizes.lengths.end()));
    std::iota(rows.begin(), rows.end(), 0);
    if (maker == BagLists::Lists) std::ranges::shuffle(rows, std::mt19937_64(rows.size()));
    BagLists bags{maker, {}};
    auto next = rows.begin();
    for (const int64_t length : sizes.lengths) {
      bags.lists.emplace_back(next, next + length);
      next += length;
    }
    problems.push_back(
        {.inputs = {{{std::ssize(rows), sizes.heads, sizes.value_width}},
                    {{MembersOf(QueriesOf(bags.lists, crosses)), sizes.heads, sizes.width}},
                    {{std::ssize(rows), sizes.heads, sizes.width}}},
         .over = bags,
         .is_distinct = true});
  }
  return problems;
}

/// The inputs lie in (0, 1), so this much makes the weights uneven.
double ScaleFor(int64_t width) { return 8 / std::sqrt(static_cast<double>(width)); }

Array Attended(const Problem& problem, bool crosses, bool causal) {
  const auto& [v, q, k] = std::tie(problem.inputs[0], problem.inputs[1], problem.inputs[2]);
  const int64_t heads = q.shape[1];
  const int64_t width = q.shape[2];
  const int64_t value_width = v.shape[2];
  const Lists& keys = std::get<BagLists>(problem.over).lists;
  const Lists queries = QueriesOf(keys, crosses);
  Array result{{q.shape[0], heads, value_width}};
  result.values.resize(result.shape.size());
  for (size_t bag = 0; bag < keys.size(); ++bag) {
    for (int64_t i = 0; i < std::ssize(queries[bag]) * heads; ++i) {
      const int64_t query = queries[bag][i / heads] * heads + i % heads;
      const int64_t hidden = causal ? std::ssize(queries[bag]) - 1 - i / heads : 0;
      Sample scores;
      for (int64_t j = 0; j < std::ssize(keys[bag]) - hidden; ++j) {
        const double* const key = &k.values[(keys[bag][j] * heads + i % heads) * width];
        scores.x.push_back(std::inner_product(key, key + width, &q.values[query * width], 0.0) *
                           ScaleFor(width));
      }
      const std::vector<double> weights = reference::Softmax(scores);
      for (int64_t j = 0; j < std::ssize(weights); ++j) {
        for (int64_t c = 0; c < value_width; ++c) {
          result.values[query * value_width + c] +=
              weights[j] * v.values[(keys[bag][j] * heads + i % heads) * value_width + c];
        }
      }
    }
  }
  return result;
}

Case Row(const char* name, bool crosses, bool causal) {
  const auto run = [=](const Call& call) {
    const auto& keys = std::get<Segments>(call.over);
    std::vector<int64_t> lengths;
    for (const auto& list : QueriesOf(Lists(keys.size()), true))
      lengths.push_back(std::ssize(list));
    return Attention(
        call.in[1], call.in[2], call.in[0], crosses ? Segments::FromLengths(lengths) : keys,
        {crosses ? std::optional(keys) : std::nullopt, causal, ScaleFor(call.in[1].dim(2))});
  };
  // An error in a score of 40 is 40 times as large in its weight.
  return Case{name, [=] { return AttentionProblems(crosses); }, run,
              [=](const Problem& problem) { return Attended(problem, crosses, causal); }}
      .Within(128)
      .NearZeroAsNearOne();
}

}  // namespace

std::vector<Case> Attentions() {
  return {Row("Attention", false, false), Row("CausalAttention", false, true),
          Row("AttentionToOtherBags", true, false), Row("CausalAttentionToOtherBags", true, true)};
}

}  // namespace sheaf::test
