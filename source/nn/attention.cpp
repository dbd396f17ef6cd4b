#include "sheaf/nn/attention.h"

#include "sheaf/core/attention/attention.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/nn/checks.h"

namespace sheaf::nn {

using namespace detail;

namespace {

int64_t DividingHeads(int64_t width, int64_t heads) {
  if (Positive("SelfAttention", "width", width) % Positive("SelfAttention", "heads", heads) != 0)
    Fail("SelfAttention", heads, " heads cannot share out a width of ", width);
  return heads;
}

}  // namespace

SelfAttention::SelfAttention(int64_t width, int64_t heads, Generator& generator,
                             const SelfAttentionOptions& options)
    : heads_(DividingHeads(width, heads)),
      causal_(options.causal),
      query_(RegisterModule("query", Linear(width, width, generator, {options.bias}))),
      key_(RegisterModule("key", Linear(width, width, generator, {options.bias}))),
      value_(RegisterModule("value", Linear(width, width, generator, {options.bias}))),
      output_(RegisterModule("output", Linear(width, width, generator, {options.bias}))) {}

XTensor SelfAttention::operator()(const XTensor& x, const Segments& bags) const {
  CheckInput("SelfAttention", x, query_.weight());
  if (x.order() != 2) Fail("SelfAttention", "shape ", x.shape(), " is not [rows, width]");
  const Shape shape{x.dim(0), heads_, x.dim(1) / heads_};
  const XTensor mixed = Attention(Reshape(query_(x), shape), Reshape(key_(x), shape),
                                  Reshape(value_(x), shape), bags, {.causal = causal_});
  return output_(Reshape(mixed, x.shape()));
}

}  // namespace sheaf::nn
