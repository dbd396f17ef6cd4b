// Bags whose lengths have as many bits are padded to one batch, so padding at most doubles a
// length.
#include "sheaf/core/attention/plain.h"

#include <algorithm>
#include <bit>
#include <map>

#include "sheaf/core/index/index.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"

namespace sheaf::detail {
namespace {

/// The rows of some bags, as `[bags, longest]`. Each bag is at the end, after -1s.
XTensor PaddedRows(const std::vector<int64_t>& offsets, const std::vector<int64_t>& bags,
                   Device device) {
  int64_t longest = 0;
  for (const int64_t bag : bags) longest = std::max(longest, offsets[bag + 1] - offsets[bag]);
  std::vector<int64_t> rows;
  for (const int64_t bag : bags) {
    for (int64_t row = offsets[bag + 1] - longest; row < offsets[bag + 1]; ++row)
      rows.push_back(row < offsets[bag] ? -1 : row);
  }
  return FromVector(rows, {std::ssize(bags), longest}, device);
}

/// `x` with 0 for what is not finite, and a column of NaN for such rows and 0 for the others.
std::pair<XTensor, XTensor> Finite(const XTensor& x) {
  const XTensor zeros = Detach(x) * 0;
  return {Where(IsNan(zeros), 0, x), ReduceSum(zeros, -1, {.keep_dim = true})};
}

}  // namespace

XTensor PlainAttention(const XTensor& queries, const XTensor& keys, const XTensor& values,
                       const Segments& query_bags, const Segments& key_bags, double scale,
                       bool causal) {
  const Device device = queries.device();
  const auto query_offsets = Bags::Of(query_bags)->HostOffsets().ToVector<int64_t>();
  const auto key_offsets = Bags::Of(key_bags)->HostOffsets().ToVector<int64_t>();
  std::map<std::pair<uint64_t, uint64_t>, std::vector<int64_t>> batches;
  for (int64_t bag = 0; bag < query_bags.size(); ++bag) {
    const auto bits = [bag](const std::vector<int64_t>& offsets) {
      return std::bit_width<uint64_t>(offsets[bag + 1] - offsets[bag]);
    };
    batches[{bits(query_offsets), bits(key_offsets)}].push_back(bag);
  }
  std::vector<XTensor> results;
  std::vector<XTensor> places;
  for (const auto& [lengths, bags] : batches) {
    const XTensor asking = PaddedRows(query_offsets, bags, device);
    const XTensor asked = PaddedRows(key_offsets, bags, device);
    const auto by_head = [](const XTensor& x, const XTensor& rows) {
      return Transpose(Gather(x, rows, {.fill = 0}), 1, 2);
    };
    const int64_t count = asking.dim(1);
    const int64_t reach = asked.dim(1);
    XTensor mask = Reshape(GreaterOrEqual(asked, 0), {asked.dim(0), 1, 1, reach});
    if (causal)
      mask = LogicalAnd(mask, LessOrEqual(Range(reach, device) - reach,
                                          Unsqueeze(Range(count, device) - count, 1)));
    // A product would spread what is not finite to the queries that do not see it. So it becomes 0,
    // and makes the scores that it belongs to NaN.
    const auto [q, of_q] = Finite(by_head(queries, asking));
    const auto [k, of_k] = Finite(by_head(keys, asked));
    const auto [v, of_v] = Finite(by_head(values, asked));
    const XTensor scores =
        MatrixMul(q, k, {.transpose_b = true}) * scale + of_q + Transpose(of_k + of_v);
    const XTensor mixed = MatrixMul(Softmax(scores, -1, {.mask = mask}), v);
    results.push_back(
        Reshape(Transpose(mixed, 1, 2), {asking.size(), values.dim(1), values.dim(2)}));
    places.push_back(Reshape(asking, {asking.size()}));
  }
  // The padding goes to a row in front of the others.
  const XTensor rows = Concatenate(places) + 1;
  const XTensor origins = Scatter(Zeros({queries.dim(0) + 1}, device, DataType::Int64), rows,
                                  Range(rows.size(), device));
  return Gather(Concatenate(results), Slice(origins, 1, origins.size()));
}

}  // namespace sheaf::detail
