#include "sheaf/mil/read/bag_file.h"

#include <cstdlib>
#include <fstream>
#include <mutex>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/read/hdf5.h"
#include "sheaf/mil/read/torch_file.h"

namespace sheaf::mil {

namespace {

std::string ExtensionOf(const std::filesystem::path& path) {
  return Lower(path.extension().string());
}

TensorFile ReadArrays(const std::string& path, bool locates) {
  try {
    if (ExtensionOf(path) == ".npy") return {{{"features", LoadNpy(path)}}, {}};
    if (ExtensionOf(path) == ".safetensors") return LoadTensors(path);
  } catch (const Error& error) {
    throw InputError(error.what());
  }
  std::vector<std::string> names = {"features", "feats"};
  if (locates) names.emplace_back("coords");
  if (IsTorchFile(path)) return ReadTorchFile(path, names);
  static std::mutex hdf5;
  const std::lock_guard lock(hdf5);
  return ReadHdf5(
      path, names,
      {"encoder", "extractor", "patch_size_level0", "unit", "tile_size_um", "tile_size"});
}

/// Trident writes `encoder`, with `None` for one that has no name. STAMP writes `extractor`, and
/// its older versions add a dash and a hash of their own code.
std::string EncoderIn(Metadata& said) {
  constexpr size_t kHash = 8;
  std::string name = Lower(said["encoder"]);
  if (name.empty()) {
    name = Lower(said["extractor"]);
    const size_t dash = name.find_last_not_of("0123456789abcdef");
    if (dash != std::string::npos && name[dash] == '-' && name.size() - dash - 1 == kHash)
      name.resize(dash);
  }
  name.erase(name.find_last_not_of(' ') + 1);
  return name == "none" ? "" : EscapeControls(name);
}

/// Trident's coordinates are in pixels, and STAMP's in micrometres.
double PatchIn(Metadata& said) {
  const char* const name = said["unit"] != "um"            ? "patch_size_level0"
                           : said.contains("tile_size_um") ? "tile_size_um"
                                                           : "tile_size";
  const double side = std::strtod(said[name].c_str(), nullptr);
  return side > 0 ? side : 0;
}

/// A safetensors file starts with the length of a header, which names its tensors in JSON.
bool IsSafetensorsModel(const std::string& path) {
  constexpr uint64_t kLongestHeader = 1 << 24;
  std::ifstream file(path);
  uint64_t length = 0;
  file.read(reinterpret_cast<char*>(&length), sizeof length);
  std::string header(length <= kLongestHeader ? length : 0, '\0');
  file.read(header.data(), std::ssize(header));
  const auto has = [&](const char* text) { return header.find(text) != std::string::npos; };
  return has("weight\"") && !has("\"features\"") && !has("\"feats\"");
}

/// Some extractors write a batch of one bag.
XTensor WithoutBatch(const XTensor& x) {
  return x.order() == 3 && x.dim(0) == 1 ? Squeeze(x, 0) : x;
}

}  // namespace

bool IsBagFile(const std::filesystem::path& path) {
  const std::string extension = ExtensionOf(path);
  return extension == ".npy" || extension == ".safetensors" || extension == ".h5" ||
         extension == ".hdf5" || extension == ".pt";
}

bool IsTorchFile(const std::filesystem::path& path) { return ExtensionOf(path) == ".pt"; }

bool HoldsModel(const std::string& path) {
  if (ExtensionOf(path) == ".safetensors") return IsSafetensorsModel(path);
  try {
    return IsTorchFile(path) && IsTorchModel(path, {"features", "feats"});
  } catch (const InputError&) {
    return false;
  }
}

Stored ReadBagFile(const std::string& path, bool locates) {
  const Place place{path};
  auto [arrays, said] = ReadArrays(path, locates);
  if (arrays.contains("features") == arrays.contains("feats"))
    place.Refuse("there must be one array named features or feats, but there ",
                 arrays.contains("feats") ? "are both" : "is neither");
  XTensor features = WithoutBatch(arrays.at(arrays.contains("feats") ? "feats" : "features"));
  if (features.order() != 0 && features.order() <= 2 && features.dim(0) == 0)
    return {Zeros({0, 0})};
  if (features.order() == 1) {
    // This is a whole slide's vector, beside which Trident keeps the coordinates of all its
    // patches.
    features = Unsqueeze(features, 0);
    arrays.erase("coords");
  }
  if (features.order() != 2 || features.size() == 0)
    place.Refuse(
        "the features have the shape ", features.shape(),
        ", but a bag is a matrix with a row for each instance and a column for each feature");
  XTensor coords;
  if (locates && arrays.contains("coords")) {
    coords = Cast(WithoutBatch(arrays.at("coords")), DataType::Float64);
    if (coords.shape() != Shape{features.dim(0), 2} && coords.shape() != Shape{features.dim(0), 3})
      place.Refuse("coords has the shape ", coords.shape(),
                   ", but should hold 2 or 3 numbers for each of the ", features.dim(0),
                   " instances");
  }
  const bool is_narrow =
      features.dtype() == DataType::Float16 || features.dtype() == DataType::BFloat16;
  return {is_narrow ? features : Cast(features, DataType::Float32), coords, EncoderIn(said),
          PatchIn(said)};
}

}  // namespace sheaf::mil
