#include "sheaf/distributed/gradients.h"

#include <algorithm>
#include <cmath>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/index/sparse.h"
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

/// Parameters of one type and device, whose gradients travel end to end.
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
  const bool is_whole =
      std::ranges::all_of(bucket.members, [](const XTensor& x) { return x.grad().defined(); });
  XTensor flat =
      is_whole ? Empty({bucket.size}, like.dtype(), like.device()) : ZerosLike(like, {bucket.size});
  int64_t first = 0;
  for (const XTensor& x : bucket.members) {
    if (x.grad().defined()) CopyElements(View(flat, x.shape(), first), x.grad());
    first += x.size();
  }
  flat = Combined(flat, Reduction::Sum, group, FromVector(shares, {group.size()}, like.device()));
  first = 0;
  for (const XTensor& x : bucket.members) {
    XTensor& grad = TensorState::Of(x).grad;
    if (!grad.defined()) grad = EmptyLike(x);
    CopyElements(grad, View(flat, x.shape(), first));
    MarkChanged(grad);
    first += x.size();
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

  // The ranks have used different rows, so the average has all of them.
  for (const XTensor& x : distinct) TensorState::Of(x).grad = Densified(x.grad(), x.shape());
  std::vector<bool> has_gradient(distinct.size());
  for (size_t i = 0; i < distinct.size(); ++i) has_gradient[i] = distinct[i].grad().defined();
  has_gradient = Combined(FromVector(has_gradient, {std::ssize(distinct)}), Reduction::Max, group)
                     .ToVector<bool>();
  std::vector<Bucket> buckets;
  for (size_t i = 0; i < distinct.size(); ++i) {
    if (!has_gradient[i]) continue;
    const auto open =
        std::ranges::find_if(buckets, [&](const Bucket& b) { return b.Takes(distinct[i]); });
    Bucket& bucket = open != buckets.end() ? *open : buckets.emplace_back();
    bucket.members.push_back(distinct[i]);
    bucket.size += distinct[i].size();
  }
  for (const Bucket& bucket : buckets) Average(bucket, shares, group);
}

}  // namespace sheaf
