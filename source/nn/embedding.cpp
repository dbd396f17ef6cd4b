#include "sheaf/nn/embedding.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/index/sparse.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/nn/checks.h"
#include "sheaf/operations/segmented.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf::nn {

using namespace detail;

namespace {

XTensor DrawTable(const char* name, int64_t count, int64_t width, Generator& generator) {
  return Normal({Positive(name, "count", count), Positive(name, "width", width)}, generator);
}

/// A table, and checked Int64 indices of its rows.
struct Lookup {
  XTensor table, indices;
};

/// For a sparse gradient, the table is a copy of the rows that are used.
Lookup LookupIn(const char* name, const XTensor& table, const XTensor& indices, bool is_sparse) {
  CheckSameDevice(name, table, indices);
  CheckInteger(name, "indices", indices);
  const XTensor checked = CheckedIndices(name, "index", indices, table.dim(0));
  if (!is_sparse || !IsTracked(table) || table.link() != nullptr) return {table, checked};
  const auto [rows, bags] = GroupBy(View(checked, {checked.size()}));
  const auto rule = [](const Step& step, Saved used) {
    if (!IsRecording()) return WithSparseRows(step.grad, used);
    const DeferChecks known_good;
    return ReduceSum(step.grad, KeySplit(used, step.shape[0]));
  };
  return {Record(name, TakeRows(table, rows), {table}, {rows}, rule, kRecorded),
          View(BagOfRows(bags, table.device()), indices.shape())};
}

}  // namespace

Embedding::Embedding(int64_t count, int64_t width, Generator& generator,
                     const EmbeddingOptions& options)
    : weight_(RegisterParameter("weight", DrawTable("Embedding", count, width, generator))),
      is_sparse_(options.sparse) {}

XTensor Embedding::operator()(const XTensor& indices) const {
  const Lookup lookup = LookupIn("Embedding", weight_, indices, is_sparse_);
  return CopiedBy("Embedding", GatherRows(lookup.table, lookup.indices));
}

EmbeddingBag::EmbeddingBag(int64_t count, int64_t width, Generator& generator,
                           const EmbeddingBagOptions& options)
    : weight_(RegisterParameter("weight", DrawTable("EmbeddingBag", count, width, generator))),
      options_(options) {
  using enum Reduction;
  if (options.reduction != Sum && options.reduction != Mean && options.reduction != Max)
    Fail("EmbeddingBag", "the reduction must be Sum, Mean or Max");
}

XTensor EmbeddingBag::operator()(const XTensor& indices, const Segments& bags,
                                 const XTensor& weights) const {
  constexpr const char* kName = "EmbeddingBag";
  CheckIntegerVector(kName, "indices", indices);
  if (indices.size() != bags.rows())
    Fail(kName, "the bags are for ", bags.rows(), " rows, but there are ", indices.size(),
         " indices");
  if (weights.defined()) {
    CheckAlike(kName, weight_, weights);
    if (options_.reduction == Reduction::Max) Fail(kName, "Max takes no weights");
    if (weights.shape() != indices.shape())
      Fail(kName, "there are ", indices.size(), " indices, but weights of shape ", weights.shape());
  }
  const auto [table, rows] = LookupIn(kName, weight_, indices, static_cast<bool>(options_.sparse));
  const Bags& given = *Bags::Of(bags);
  const XTensor members = given.MembersOn(table.device());
  const auto of_members = [&](const XTensor& x) {
    return x.defined() && members.defined() ? GatherRows(x, members) : x;
  };
  const Segments lists = Bags::Make({.bags = given.size(),
                                     .rows = table.dim(0),
                                     .edges = given.edges(),
                                     .longest = given.given().longest,
                                     .offsets = given.OffsetsOn(table.device()),
                                     .sources = of_members(rows),
                                     .overlaps = true});
  return ReduceSegmented(table, lists, options_.reduction,
                         {.empty = 0, .edge_weights = of_members(weights)});
}

}  // namespace sheaf::nn
