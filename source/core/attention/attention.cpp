#include "sheaf/core/attention/attention.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "sheaf/core/attention/kernels.h"
#include "sheaf/core/attention/plain.h"
#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/precision.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr const char* kAttention = "Attention";

/// What stays the same from the forward pass to the backward one.
struct Setup {
  AttentionKernel KernelFor(const XTensor& q, const XTensor& k, const XTensor& v, const XTensor& y,
                            const XTensor& states) const {
    return {q.dtype(),
            Bags::Of(query_bags)->LayoutOn(q.device(), 1),
            Bags::Of(key_bags)->LayoutOn(q.device(), 1),
            q.dim(1),
            q.dim(2),
            v.dim(2),
            scale,
            causal,
            DataOf(q),
            DataOf(k),
            DataOf(v),
            DataOf(y),
            DataOf(states)};
  }

  Segments query_bags, key_bags;
  double scale;
  bool causal;
};

XTensor OnVectors(const XTensor& x) {
  return !x.device().is_cuda() || IsAligned(DataOf(x), 16) ? x : CopyTo(x, x.device());
}

/// For consecutive bags, and tensors of three dimensions that the kernels can take.
XTensor Attend(const XTensor& queries, const XTensor& keys, const XTensor& values,
               const Setup& setup) {
  const Shape shape = WithLength(queries.shape(), 2, values.dim(2));
  if (shape.size() == 0 || keys.size() == 0) {
    return Record(
        kAttention, ZerosLike(queries, shape), {queries, keys, values}, {},
        [](const Step& step) { return ZerosLike(step.grad, step.shape); }, kRecorded);
  }
  const Device device = queries.device();
  const std::array in = {OnVectors(queries), OnVectors(keys), OnVectors(values)};
  const DataType dtype = queries.dtype();
  XTensor kept = Empty(WithLength(shape, 2, 2), IsHalf(dtype) ? DataType::Float32 : dtype, device);
  const XTensor out = MakeValues(shape, dtype, {&kept}, [&] {
    XTensor y = Empty(shape, dtype, device);
    Launch(device, setup.KernelFor(in[0], in[1], in[2], y, kept));
    return y;
  });
  return Record(
      kAttention, out, {queries, keys, values}, {in[0], in[1], in[2], out, kept},
      [setup](const Step& step, Saved q, Saved k, Saved v, Saved y, Saved states) {
        std::vector<XTensor>& grads = step.handed_on;
        if (grads.empty()) {
          grads = {EmptyLike(q), EmptyLike(k), EmptyLike(v)};
          const XTensor grad = OnVectors(step.grad);
          AttentionKernel kernel = setup.KernelFor(q, k, v, y, states);
          kernel.grad = DataOf(grad);
          kernel.query_grad = DataOf(grads[0]);
          kernel.key_grad = DataOf(grads[1]);
          kernel.value_grad = DataOf(grads[2]);
          Launch(q.device(), kernel);
        }
        return std::move(grads[step.input]);
      },
      Decomposition({queries, keys, values}, [setup](Saved q, Saved k, Saved v) {
        return PlainAttention(q, k, v, setup.query_bags, setup.key_bags, setup.scale, setup.causal);
      }));
}

/// The members of the bags in order, as the kernels take them.
XTensor Arranged(XTensor x, const Bags& bags) {
  if (x.order() == 2) x = Unsqueeze(x, 1);
  x = Cast(x, FactorTypeFor(x.dtype()));
  if (bags.is_scattered()) x = GatherRows(x, bags.MembersOn(x.device()));
  if (!x.device().is_cuda()) return AtLeast32Bits(x);
  const int64_t missing = -x.dim(2) & (AttentionKernel::kVectorElements - 1);
  return missing > 0 ? Pad(x, 0, missing, 2) : x;
}

Segments Consecutive(const Segments& bags, Device device) {
  return Bags::Of(bags)->is_scattered() ? Bags::Of(bags)->OfMembers(device) : bags;
}

void CheckShapes(const XTensor& q, const XTensor& k, const XTensor& v, const Bags& query_bags,
                 const Bags& key_bags) {
  const int last = q.order() - 1;
  if (last < 1 || last > 2 || k.order() != q.order() || v.order() != q.order() ||
      WithLength(k.shape(), 0, q.dim(0)) != q.shape() ||
      WithLength(v.shape(), last, k.dim(last)) != k.shape() || q.dim(last) == 0) {
    Fail(kAttention, "queries ", q.shape(), ", keys ", k.shape(), " and values ", v.shape(),
         " are not [queries, heads, width], [keys, heads, width] and [keys, heads, any width]");
  }
  if (query_bags.rows() != q.dim(0) || key_bags.rows() != k.dim(0)) {
    Fail(kAttention, "the bags are for ", query_bags.rows(), " queries and ", key_bags.rows(),
         " keys, but there are ", q.dim(0), " and ", k.dim(0));
  }
  if (query_bags.size() != key_bags.size())
    Fail(kAttention, "there are ", query_bags.size(), " bags, but ", key_bags.size(), " key_bags");
  query_bags.CheckPartition(kAttention);
  constexpr int64_t kLongest = 1 << 30;
  const int64_t longest =
      std::max({q.dim(0), key_bags.edges(), SizeBetween(q.shape(), 1, q.order()),
                SizeBetween(v.shape(), 1, q.order())});
  if (longest > kLongest) Fail(kAttention, longest, " rows or columns are more than ", kLongest);
}

}  // namespace

XTensor Attention(const XTensor& queries, const XTensor& keys, const XTensor& values,
                  const Segments& bags, const BagAttentionOptions& options) {
  CheckFloat(kAttention, queries);
  CheckAlike(kAttention, queries, keys);
  CheckAlike(kAttention, queries, values);
  const Segments key_bags = options.key_bags.value_or(bags);
  const Bags& of_queries = *Bags::Of(bags);
  const Bags& of_keys = *Bags::Of(key_bags);
  CheckShapes(queries, keys, values, of_queries, of_keys);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(queries.dim(-1))));
  if (!std::isfinite(scale)) Fail(kAttention, "the scale ", scale, " is not finite");
  const Device device = queries.device();
  const Segments in_order = Consecutive(bags, device);
  XTensor y =
      Attend(Arranged(queries, of_queries), Arranged(keys, of_keys), Arranged(values, of_keys),
             {in_order, &of_keys == &of_queries ? in_order : Consecutive(key_bags, device), scale,
              options.causal});
  if (y.dim(2) != values.dim(-1)) y = Slice(y, 0, values.dim(-1), 2);
  if (of_queries.is_scattered()) {
    const DeferChecks known_good;
    const XTensor places = Counting(y.dim(0), DataType::Int64, device);
    y = GatherRows(y, Scatter(places, of_queries.MembersOn(device), places));
  }
  return Cast(queries.order() == 2 ? Squeeze(y, 1) : y, queries.dtype());
}

}  // namespace sheaf
