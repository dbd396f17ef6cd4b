#include "mil/data/bag_file.h"

#include <mutex>

#include "mil/data/hdf5.h"
#include "mil/data/numbers.h"
#include "mil/data/torch_file.h"

namespace mil {

using namespace sheaf;

namespace {

NamedTensors ReadArrays(const std::string& path) {
  const std::string extension = Lower(std::filesystem::path(path).extension().string());
  try {
    if (extension == ".npy") return {{"features", LoadNpy(path)}};
    if (extension == ".safetensors") return LoadTensors(path).tensors;
  } catch (const Error& error) {
    throw InputError(error.what());
  }
  const std::vector<std::string> names = {"features", "feats", "coords"};
  if (IsTorchFile(path)) return ReadTorchFile(path, names);
  static std::mutex hdf5;
  const std::lock_guard lock(hdf5);
  return ReadHdf5(path, names);
}

/// Some extractors write a batch of one bag.
XTensor WithoutBatch(const XTensor& x) {
  return x.order() == 3 && x.dim(0) == 1 ? Squeeze(x, 0) : x;
}

}  // namespace

bool IsBagFile(const std::filesystem::path& path) {
  const std::string extension = Lower(path.extension().string());
  return extension == ".npy" || extension == ".safetensors" || extension == ".h5" ||
         extension == ".hdf5";
}

bool IsTorchFile(const std::filesystem::path& path) {
  return Lower(path.extension().string()) == ".pt";
}

Stored ReadBagFile(const std::string& path) {
  const Place place{path};
  const NamedTensors arrays = ReadArrays(path);
  if (arrays.contains("features") == arrays.contains("feats"))
    place.Refuse("there must be one array named features or feats, but there ",
                 arrays.contains("feats") ? "are both" : "is neither");
  const XTensor features = WithoutBatch(arrays.at(arrays.contains("feats") ? "feats" : "features"));
  if (features.order() != 0 && features.order() <= 2 && features.dim(0) == 0)
    return {Zeros({0, 0})};
  if (features.order() != 2 || features.size() == 0)
    place.Refuse(
        "the features have the shape ", features.shape(),
        ", but a bag is a matrix with a row for each instance and a column for each feature");
  XTensor coords;
  if (arrays.contains("coords")) {
    coords = Cast(WithoutBatch(arrays.at("coords")), DataType::Float64);
    if (coords.shape() != Shape{features.dim(0), 2} && coords.shape() != Shape{features.dim(0), 3})
      place.Refuse("coords has the shape ", coords.shape(),
                   ", but should hold 2 or 3 numbers for each of the ", features.dim(0),
                   " instances");
  }
  const bool is_narrow =
      features.dtype() == DataType::Float16 || features.dtype() == DataType::BFloat16;
  return {is_narrow ? features : Cast(features, DataType::Float32), coords};
}

}  // namespace mil
