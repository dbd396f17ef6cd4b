#include "mil/dataset.h"

#include <algorithm>
#include <numeric>

namespace mil {

using namespace sheaf;

Batch MakeBatch(const Dataset& data, std::span<const int64_t> bags, Device device) {
  std::vector<int64_t> rows;
  std::vector<int64_t> lengths;
  std::vector<float> labels;
  for (const int64_t bag : bags) {
    rows.insert(rows.end(), data.rows[bag].begin(), data.rows[bag].end());
    lengths.push_back(std::ssize(data.rows[bag]));
    labels.push_back(data.labels[bag]);
  }
  return {To(Gather(data.features, FromVector(rows, {std::ssize(rows)})), device),
          Segments::FromLengths(lengths), FromVector(labels, {std::ssize(labels), 1}, device)};
}

Dataset Standardize(const Dataset& data, std::span<const int64_t> fitted) {
  // In Float64, where the square of any Float32 fits.
  const XTensor seen = Cast(MakeBatch(data, fitted, Device::Cpu()).features, DataType::Float64);
  std::vector<double> scales = ReduceStd(seen, 0).ToVector<double>();
  for (double& scale : scales) scale = scale > 0 ? 1 / scale : 0;
  const XTensor centred = Cast(data.features, DataType::Float64) - ReduceMean(seen, 0);
  return {Cast(centred * FromVector(scales, {seen.dim(1)}), DataType::Float32), data.rows,
          data.labels};
}

PlantedData PlantBags(int64_t bags, Generator& generator) {
  constexpr int64_t kFeatures = 32;
  constexpr int64_t kSmallestBag = 5;
  constexpr int64_t kLargestBag = 40;
  constexpr int64_t kMostKeys = 3;
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(generator() % (high - low + 1));
  };
  PlantedData planted;
  std::vector<bool>& is_key = planted.is_key;
  for (int64_t bag = 0; bag < bags; ++bag) {
    std::vector<int64_t> rows(between(kSmallestBag, kLargestBag));
    std::iota(rows.begin(), rows.end(), std::ssize(is_key));
    is_key.resize(is_key.size() + rows.size());
    const bool positive = bag % 2 == 1;
    for (int64_t keys = positive ? between(1, kMostKeys) : 0; keys > 0; --keys) {
      is_key[between(rows.front(), rows.back())] = true;
    }
    planted.data.rows.push_back(std::move(rows));
    planted.data.labels.push_back(positive ? 1 : 0);
  }
  const int64_t instances = std::ssize(is_key);
  const XTensor direction = Normal({kFeatures}, generator);
  const XTensor keys = Cast(FromVector(is_key, {instances, 1}), DataType::Float32);
  planted.data.features =
      Normal({instances, kFeatures}, generator) + keys * (5 * direction / ReduceNorm(direction));
  return planted;
}

}  // namespace mil
