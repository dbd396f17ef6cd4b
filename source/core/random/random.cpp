#include "sheaf/core/random/random.h"

#include "sheaf/core/map/map.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/order/order.h"
#include "sheaf/core/random/kernels.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf {

using namespace detail;

namespace {

enum class Distribution { Uniform, Normal, DropoutMask };

XTensor Draw(const char* name, Distribution distribution, const Shape& shape, Generator& generator,
             Device device, DataType dtype, double rate = 0) {
  if (!IsFloat(dtype)) Fail(name, "needs a floating-point type, not ", dtype);
  RefuseCapture(name, device, "draw new numbers");
  if (IsHalf(dtype)) {
    const XTensor wide = Draw(name, distribution, shape, generator, device, DataType::Float32);
    // Uniform numbers keep only the digits that the type holds, so that none rounds up to 1.
    const int steps = dtype == DataType::Float16 ? 1 << 11 : 1 << 8;
    return Cast(distribution == Distribution::Uniform ? Floor(wide * steps) / steps : wide, dtype);
  }
  XTensor x = Empty(shape, dtype, device);
  if (distribution == Distribution::Normal) {
    Launch(device, NormalKernel{DataOf(x), dtype, x.size(), generator()});
  } else {
    LaunchLoop(device, UniformKernel{DataOf(x), dtype, x.size(), generator(),
                                     distribution == Distribution::DropoutMask, rate});
  }
  return x;
}

}  // namespace

uint64_t Generator::operator()() { return Scramble(state_ += kRandomStep); }

XTensor Uniform(const Shape& shape, Generator& generator, Device device, DataType dtype) {
  const Profiled profiled("Uniform");
  return Draw("Uniform", Distribution::Uniform, shape, generator, device, dtype);
}

XTensor Normal(const Shape& shape, Generator& generator, Device device, DataType dtype) {
  const Profiled profiled("Normal");
  return Draw("Normal", Distribution::Normal, shape, generator, device, dtype);
}

XTensor RandomIntegers(const Shape& shape, int64_t low, int64_t high, Generator& generator,
                       Device device, DataType dtype) {
  constexpr const char* kName = "RandomIntegers";
  const Profiled profiled(kName);
  if (!IsInteger(dtype)) Fail(kName, "needs Int32 or Int64, not ", dtype);
  if (low >= high) Fail(kName, "there are no integers in [", low, ", ", high, ")");
  if (dtype == DataType::Int32 && (low < INT32_MIN || high - 1 > INT32_MAX))
    Fail(kName, "Int32 cannot hold all of [", low, ", ", high, ")");
  RefuseCapture(kName, device, "draw new numbers");
  XTensor x = Empty(shape, dtype, device);
  const auto first = static_cast<uint64_t>(low);
  LaunchLoop(device, IntegersKernel{IndicesIn(x), x.size(), generator(), first,
                                    static_cast<uint64_t>(high) - first});
  return x;
}

XTensor Permutation(int64_t count, Generator& generator, Device device) {
  const Profiled profiled("Permutation");
  if (count < 0) Fail("Permutation", "the count ", count, " is negative");
  return Sort(RandomIntegers({count}, INT64_MIN, INT64_MAX, generator, device)).indices;
}

XTensor Dropout(const XTensor& x, double rate, Generator& generator) {
  CheckFloat("Dropout", x);
  if (!(rate >= 0 && rate <= 1)) Fail("Dropout", "the rate ", rate, " is not between 0 and 1");
  if (rate == 0) return x;
  // The mask holds the scale, which 16 bits would bias.
  if (IsHalf(x.dtype()))
    return Cast(Dropout(Cast(x, DataType::Float32), rate, generator), x.dtype());
  const XTensor mask =
      Draw("Dropout", Distribution::DropoutMask, x.shape(), generator, x.device(), x.dtype(), rate);
  return Record(
      "Dropout", Map("Dropout", Formula::Mask, {x, mask}), {x}, {mask},
      [](const Step& step, Saved factors) {
        return Map("Dropout", Formula::Mask, {step.grad, factors});
      },
      kSelfAdjoint);
}

}  // namespace sheaf
