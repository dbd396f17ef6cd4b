#include "sheaf/nn/embedding.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/index/sparse.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/shape.h"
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

XTensor CheckedRows(const char* name, const XTensor& table, const XTensor& indices) {
  CheckSameDevice(name, table, indices);
  CheckInteger(name, "indices", indices);
  return CheckedIndices(name, "index", indices, table.dim(0));
}

bool IsTrackedLeaf(const XTensor& table) { return IsTracked(table) && table.link() == nullptr; }

/// The `rows` of such a table, whose gradient holds only those.
XTensor TakeSparsely(const char* name, const XTensor& table, const XTensor& rows, bool do_ascend) {
  const auto rule = [do_ascend](const Step& step, Saved taken) {
    const XTensor used = View(taken, {taken.size()});
    const Shape matrix = WithRows(step.shape, used.shape());
    if (IsRecording()) {
      const DeferChecks known_good;
      return ReduceSum(Reshape(step.grad, matrix), KeySplit(used, step.shape[0]));
    }
    if (do_ascend) return WithSparseRows(step.grad, used);
    const auto [distinct, bags] = GroupBy(used);
    return WithSparseRows(SumBags(View(step.grad, matrix), bags), distinct);
  };
  return Record(name, TakeRows(table, rows), {table}, {rows}, rule, kRecorded);
}

/// A table, and checked Int64 indices of its rows.
struct Lookup {
  XTensor table, indices;
};

/// For a sparse gradient, the table is a copy of the rows that are used.
Lookup LookupIn(const char* name, const XTensor& table, const XTensor& indices, bool is_sparse) {
  const XTensor checked = CheckedRows(name, table, indices);
  if (!is_sparse || !IsTrackedLeaf(table)) return {table, checked};
  const auto [rows, bags] = GroupBy(checked);
  return {TakeSparsely(name, table, rows, true), BagOfRows(bags, table.device())};
}

}  // namespace

Embedding::Embedding(int64_t count, int64_t width, Generator& generator,
                     const EmbeddingOptions& options)
    : weight_(RegisterParameter("weight", DrawTable("Embedding", count, width, generator))),
      is_sparse_(options.sparse) {}

XTensor Embedding::operator()(const XTensor& indices) const {
  constexpr const char* kName = "Embedding";
  const XTensor rows = CheckedRows(kName, weight_, indices);
  return CopiedBy(kName, is_sparse_ && IsTrackedLeaf(weight_)
                             ? TakeSparsely(kName, weight_, rows, false)
                             : GatherRows(weight_, rows));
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
