// Labelled bags in host memory.
#pragma once

#include <sheaf/sheaf.h>

#include <cstdint>
#include <span>
#include <vector>

namespace mil {

struct Dataset {
  int64_t bags() const { return std::ssize(labels); }

  sheaf::XTensor features;                 ///< `[instances, features]`, on the CPU.
  std::vector<std::vector<int64_t>> rows;  ///< Of each bag.
  std::vector<float> labels;               ///< Of each bag: 0 or 1.
};

/// Some bags, end to end and without padding.
struct Batch {
  sheaf::XTensor features;
  sheaf::Segments bags;
  sheaf::XTensor labels;
};

Batch MakeBatch(const Dataset& data, std::span<const int64_t> bags, sheaf::Device device);

/// `data` with each feature shifted and scaled to mean 0 and deviation 1 over the bags `fitted`.
/// A feature that is constant there is 0 everywhere.
Dataset Standardize(const Dataset& data, std::span<const int64_t> fitted);

/// Bags of noise. A positive one has a few key instances, which are shifted in a fixed direction.
struct PlantedData {
  Dataset data;
  std::vector<bool> is_key;  ///< For each row.
};

PlantedData PlantBags(int64_t bags, sheaf::Generator& generator);

}  // namespace mil
