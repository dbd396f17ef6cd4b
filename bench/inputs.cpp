#include <algorithm>
#include <cmath>
#include <map>

#include "sheaf/tensor/state.h"
#include "workload.h"

namespace bench {

using namespace sheaf;

XTensor InputOf(const Spec& spec, Device device) {
  const Shape shape(spec.shape);
  Generator generator(1);
  const auto whole = [&](const XTensor& x, double count) {
    return Cast(x * (count * (1 - 0x1p-22)), DataType::Int32);
  };
  const auto uniform = [&] { return Uniform(shape, generator, device); };
  const auto ramp = [&] {
    return Reshape(Range(shape.size(), device, DataType::Float32), shape) / shape.size();
  };
  const std::string& values = spec.values;
  if (spec.limit > 0) {
    const XTensor u = uniform();
    if (values == "two") return whole(u, 2) * (spec.limit - 1);
    return whole(values == "equal"    ? u * 0
                 : values == "sorted" ? ramp()
                 : values == "tails"  ? u * u * u * u * u
                                      : u,
                 static_cast<double>(spec.limit));
  }
  if (values == "labels") return Cast(whole(uniform(), 100), DataType::Float32);
  if (values == "fractions") return Cast(whole(uniform(), 0x1p23), DataType::Float32) * 0x1p-23;
  if (values == "equal") return Full(shape, 0.3, device);
  if (values == "two") return Cast(whole(uniform(), 2), DataType::Float32) - 0.3;
  if (values == "sorted") return ramp();
  if (values == "tails") return Normal(shape, generator, device) / (uniform() + 1e-9);
  static std::map<int, XTensor> pools;
  XTensor& pool = pools[device.index()];
  if (!pool.defined() || pool.size() < shape.size() + spec.offset) {
    pool = {};
    pool = Normal({shape.size() + 16}, generator, device);
  }
  return detail::View(pool, shape, spec.offset);
}

}  // namespace bench
