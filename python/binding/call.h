// An operation by name, as sheaf/_call.py describes it.
#pragma once

#include <sheaf/sheaf.h>

#include <optional>
#include <string_view>
#include <vector>

namespace sheaf::python {

using Tensors = std::vector<XTensor>;

/// The places of a call's arrays. Attention has its keys and values in those of the weights.
enum Place { kInput, kWeights, kEdgeWeights, kMask, kQuantiles, kPlaces };

struct Call {
  std::string_view name;
  bool keep_dim = false;
  std::optional<Scalar> empty = {};
  bool skip_nan = false;
  bool flag = false;
  std::optional<double> number = {};
  std::string_view words = {};
  int64_t count = 0;
  std::optional<std::vector<double>> quantiles = {};
  std::optional<DataType> dtype = {};

  std::optional<std::vector<int>> axes = {};
  std::vector<Segments> bags = {};
};

/// The call's words, between their commas.
std::vector<std::string_view> WordsOf(const Call& call);

/// The float type that NumPy names so.
DataType FloatNamed(std::string_view name);

/// Only the first result can have a gradient. Missing `arrays` are undefined.
Tensors Evaluate(const Call& call, Tensors arrays);

}  // namespace sheaf::python
