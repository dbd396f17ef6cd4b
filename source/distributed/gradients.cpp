#include "sheaf/distributed/gradients.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/index/sparse.h"
#include "sheaf/core/order/search.h"
#include "sheaf/distributed/agreement.h"
#include "sheaf/distributed/exchange.h"
#include "sheaf/distributed/peers.h"
#include "sheaf/nn/distinct.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr const char* kAverageGradients = "AverageGradients";

/// Gradients of one type and device, which travel end to end.
struct Bucket {
  bool Takes(const XTensor& x) const {
    return x.dtype() == members[0].dtype() && x.device() == members[0].device() &&
           (size + x.size()) * SizeOf(x.dtype()) <= kMostBytes;
  }

  std::vector<XTensor> members;
  int64_t size = 0;
};

void DescribeParameters(std::ostream& out, const std::vector<XTensor>& distinct,
                        const Group& group) {
  std::vector<int64_t> facts;
  int64_t numbers = 0;
  for (size_t i = 0; i < distinct.size(); ++i) {
    const XTensor& x = distinct[i];
    if (x.link() != nullptr) Fail(kAverageGradients, "a parameter is the result of an operation");
    if (i > 0 && x.device().is_cuda() && distinct[i - 1].device().is_cuda())
      CheckSameDevice(kAverageGradients, distinct[i - 1], x);
    Peers::Of(group).Check(kAverageGradients, x.device());
    numbers += x.size();
    facts.insert(facts.end(), {static_cast<int64_t>(x.dtype()), x.device().is_cuda(), x.order()});
    facts.insert(facts.end(), x.shape().begin(), x.shape().end());
  }
  out << distinct.size() << " parameters of " << numbers
      << " numbers, whose shapes, types and devices have the checksum "
      << Checksum(std::as_bytes(std::span(facts)));
}

void Average(const Bucket& bucket, const std::vector<double>& shares, const Group& group) {
  const XTensor& like = bucket.members[0];
  XTensor flat = Empty({bucket.size}, like.dtype(), like.device());
  int64_t first = 0;
  for (const XTensor& grad : bucket.members) {
    CopyElements(View(flat, grad.shape(), first), grad);
    first += grad.size();
  }
  flat = Combined(flat, Reduction::Sum, group, FromVector(shares, {group.size()}, like.device()));
  first = 0;
  for (const XTensor& grad : bucket.members) {
    CopyElements(grad, View(flat, grad.shape(), first));
    MarkChanged(grad);
    first += grad.size();
  }
}

/// The average takes the last of these that any rank has.
enum class GradientKind : int32_t { Missing, Sparse, Dense };

/// This rank's gradient, which is sparse or missing, for all the rows that any rank has used.
XTensor WithRowsOfAll(const XTensor& x, const Group& group) {
  const XTensor grad = x.grad();
  const XTensor own =
      grad.defined() ? TensorState::Of(grad).sparse_rows : Empty({0}, DataType::Int64, x.device());
  const std::vector<int64_t> sizes = Gathered(std::vector{own.size()}, group);
  const int64_t total = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  const XTensor rows = GroupBy(Gathered(own, sizes, {total}, group)).keys;
  const XTensor values = ZerosLike(x, WithRows(x.shape(), {rows.size()}));
  if (grad.defined()) PutRows(values, SearchSorted(rows, own), grad);
  return WithSparseRows(values, rows);
}

/// Gives the ranks' gradients of each parameter the same shape, unless all are missing.
void Align(const std::vector<XTensor>& parameters, const Group& group) {
  using enum GradientKind;
  std::vector<int32_t> kinds;
  kinds.reserve(parameters.size());
  for (const XTensor& x : parameters)
    kinds.push_back(static_cast<int32_t>(IsSparse(x.grad())   ? Sparse
                                         : x.grad().defined() ? Dense
                                                              : Missing));
  kinds =
      Combined(FromVector(kinds, {std::ssize(kinds)}), Reduction::Max, group).ToVector<int32_t>();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const XTensor& x = parameters[i];
    const auto kind = static_cast<GradientKind>(kinds[i]);
    XTensor& grad = TensorState::Of(x).grad;
    if (kind == Sparse) grad = WithRowsOfAll(x, group);
    if (kind == Dense) grad = grad.defined() ? Densified(grad, x.shape()) : ZerosLike(x, x.shape());
  }
}

}  // namespace

void AverageGradients(const std::vector<XTensor>& parameters, const Group& group,
                      const AverageGradientsOptions& options) {
  std::vector<XTensor> distinct;
  Agree(kAverageGradients, group, [&](std::ostream& out) {
    if (!(options.weight >= 0 && std::isfinite(options.weight)))
      Fail(kAverageGradients, "the weight must be finite and not negative, but is ",
           options.weight);
    for (const XTensor& x : parameters) CheckFloat(kAverageGradients, x);
    distinct = Distinct(parameters);
    DescribeParameters(out, distinct, group);
  });
  if (options.weight == 0) std::ranges::for_each(distinct, &XTensor::ClearGrad);
  if (group.size() == 1) return;

  std::vector<double> shares = Gathered(std::vector{options.weight}, group);
  long double total = 0;
  for (const double weight : shares) total += weight;
  if (total == 0) return;
  for (double& share : shares) share = static_cast<double>(share / total);

  Align(distinct, group);
  std::vector<Bucket> buckets;
  for (const XTensor& x : distinct) {
    const XTensor grad = TensorState::Of(x).grad;
    if (!grad.defined()) continue;
    const auto open = std::ranges::find_if(buckets, [&](const Bucket& b) { return b.Takes(grad); });
    Bucket& bucket = open != buckets.end() ? *open : buckets.emplace_back();
    bucket.members.push_back(grad);
    bucket.size += grad.size();
  }
  for (const Bucket& bucket : buckets) Average(bucket, shares, group);
}

}  // namespace sheaf
