#include "sheaf/core/shape/parts.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf {

using namespace detail;

namespace {

XTensor PartOf(const XTensor& x, int dim, int64_t first, int64_t length) {
  const Shape shape = WithLength(x.shape(), dim, length);
  if (dim == 0) return View(x, shape, first * SizeBetween(shape, 1, shape.order()));
  XTensor part = Empty(shape, x.dtype(), x.device());
  CopyAlong(dim, length, part, 0, x, first);
  return CopiedBy("Slice", part);
}

void CheckParts(const char* name, const std::vector<XTensor>& parts) {
  if (parts.empty()) Fail(name, "there are no tensors");
  for (const XTensor& part : parts) CheckAlike(name, parts[0], part);
}

}  // namespace

XTensor Slice(const XTensor& x, int64_t begin, int64_t end, int dim) {
  CheckDefined("Slice", x);
  const int at = CheckDim("Slice", dim, x.shape());
  const int64_t first = begin < 0 ? begin + x.dim(at) : begin;
  const int64_t stop = end < 0 ? end + x.dim(at) : end;
  if (first < 0 || first > stop || stop > x.dim(at)) {
    Fail("Slice", "[", begin, ", ", end, ") is not a range in dimension ", dim, " of shape ",
         x.shape());
  }
  return Record(
      "Slice", PartOf(x, at, first, stop - first), {x}, {},
      [at, first](const Step& step) {
        // Adding in place keeps the gradient of many slices linear in the input's size.
        const int64_t length = step.grad.dim(at);
        XTensor total = step.TakeEarlier();
        const XTensor part = total.defined() ? Map("Slice", Formula::Add,
                                                   {PartOf(total, at, first, length), step.grad})
                                             : step.grad;
        if (!total.defined()) total = ZerosLike(part, step.shape);
        CopyAlong(at, length, total, first, part, 0);
        return total;
      },
      Adjoint(
          [at, first](const Step& step) { return PartOf(step.grad, at, first, step.shape[at]); }));
}

XTensor Slice(XTensor&& x, int64_t begin, int64_t end, int dim) {
  const XTensor whole = std::move(x);
  return Slice(whole, begin, end, dim);
}

XTensor XTensor::operator[](int64_t i) const& {
  CheckDefined("[]", *this);
  if (order() == 0) Fail<OutOfRange>("[]", "a single number has no places; read it with Item");
  if (i < -dim(0) || i >= dim(0))
    Fail<OutOfRange>("[]", "index ", i, " is out of range for shape ", shape());
  const int64_t place = i < 0 ? i + dim(0) : i;
  return Squeeze(Slice(*this, place, place + 1), 0);
}

XTensor XTensor::operator[](int64_t i) && {
  const XTensor whole = std::move(*this);
  return whole[i];
}

XTensor XTensor::operator[](const XTensor& which) const& {
  CheckSameDevice("[]", *this, which);
  if (which.dtype() != DataType::Bool) return CopiedBy("[]", Gather(*this, which));
  if (which.order() > order() ||
      !std::equal(which.shape().begin(), which.shape().end(), shape().begin()))
    Fail("[]", "shape ", shape(), " does not begin with the mask's, ", which.shape());
  std::vector<int64_t> dims = {which.size()};
  dims.insert(dims.end(), shape().begin() + which.order(), shape().end());
  const XTensor places = NonZero(which);
  const DeferChecks known_good;
  return CopiedBy("[]", Gather(Reshape(*this, dims), places));
}

std::vector<XTensor> Split(const XTensor& x, const std::vector<int64_t>& lengths, int dim) {
  CheckDefined("Split", x);
  const int64_t whole = x.dim(CheckDim("Split", dim, x.shape()));
  std::vector<XTensor> parts;
  int64_t done = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > whole - done) break;
    parts.push_back(Slice(x, done, done + length, dim));
    done += length;
  }
  if (parts.size() < lengths.size() || done < whole) {
    Fail("Split", "the lengths ", Listed(lengths), " do not make up dimension ", dim, " of shape ",
         x.shape());
  }
  return parts;
}

XTensor Concatenate(const std::vector<XTensor>& parts, int dim) {
  constexpr const char* kName = "Concatenate";
  CheckParts(kName, parts);
  const int at = CheckDim(kName, dim, parts[0].shape());
  Shape shape = WithLength(parts[0].shape(), at, 0);
  std::vector<int64_t> firsts;
  for (const XTensor& part : parts) {
    if (part.order() != shape.order() || WithLength(part.shape(), at, shape[at]) != shape) {
      Fail(kName, "shapes ", parts[0].shape(), " and ", part.shape(), " differ outside dimension ",
           dim);
    }
    firsts.push_back(shape[at]);
    shape = WithLength(shape, at, shape[at] + part.dim(at));
  }
  const XTensor y = Empty(shape, parts[0].dtype(), parts[0].device());
  for (size_t i = 0; i < parts.size(); ++i)
    CopyAlong(at, parts[i].dim(at), y, firsts[i], parts[i], 0);
  return Record(
      kName, y, TensorList(TensorList::Held(parts.begin(), parts.end())), {},
      [at, firsts](const Step& step) {
        return Slice(step.grad, firsts[step.input], firsts[step.input] + step.shape[at], at);
      },
      kRecorded);
}

XTensor Stack(const std::vector<XTensor>& parts, int dim) {
  CheckParts("Stack", parts);
  std::vector<XTensor> layers;
  for (const XTensor& part : parts) {
    if (part.shape() != parts[0].shape())
      Fail("Stack", "shapes ", parts[0].shape(), " and ", part.shape(), " differ");
    layers.push_back(Unsqueeze(part, dim));
  }
  return Concatenate(layers, dim);
}

XTensor Pad(const XTensor& x, int64_t before, int64_t after, int dim, const PadOptions& options) {
  CheckDefined("Pad", x);
  const int at = CheckDim("Pad", dim, x.shape());
  if (before < 0 || after < 0 || before > INT64_MAX - x.dim(at) - after)
    Fail("Pad", "cannot add ", before, " and ", after, " places to a dimension");
  const XTensor y = Filled(WithLength(x.shape(), at, before + x.dim(at) + after), x.dtype(),
                           x.device(), {"Pad", options.fill, x.dtype()});
  CopyAlong(at, x.dim(at), y, before, x, 0);
  return Record(
      "Pad", y, {x}, {},
      [at, before](const Step& step) {
        return Slice(step.grad, before, before + step.shape[at], at);
      },
      kRecorded);
}

}  // namespace sheaf
