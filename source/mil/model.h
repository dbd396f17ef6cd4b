// A trained model, and its predictions.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sheaf/mil/dataset.h"
#include "sheaf/mil/options.h"

namespace sheaf::mil {

/// A model's predictions for a Dataset. The tensors are on the CPU, and a bag without rows gets
/// NaN.
struct Predictions {
  std::vector<std::string> names;  ///< Of the bags.
  /// Float64 `[bags, outputs]`: each class's probability, the value or the logarithm of the
  /// relative hazard, for each task in turn.
  XTensor values;
  /// Float64 `[bags]`: the distance from the training bags, where theirs is about 1, or NaN for a
  /// bag without numbers. It is undefined for a model of format 1 or 2.
  XTensor novelty;
  /// With PredictOptions::instances, Float32 `[rows, tasks]` for each bag: the network's output if
  /// the poolings see only that row. For classes it is the log-odds of the positive or the
  /// predicted one.
  std::vector<XTensor> instance_scores;
  /// With that option and the pooling `attention`, each row's fraction of its bag's attention.
  std::vector<XTensor> attention;
  /// With PredictOptions::reasons, what moved each bag's prediction most, for each task in
  /// turn and the largest effect first.
  std::vector<std::vector<Reason>> reasons;
};

struct Pipeline;

/// An immutable handle to a network and a ridge model, with their scaling and calibration. Any
/// number of threads may use one at once.
class Model {
 public:
  /// Reads a file that Save or sheaf-mil wrote, in any release.
  static Model Load(const std::filesystem::path& path, Device device = Device::Cpu());
  /// Writes one safetensors file, which sheaf-mil reads too.
  void Save(const std::filesystem::path& path) const;

  /// The same model on another device.
  Model To(Device device) const;
  Device device() const;

  const std::vector<Task>& tasks() const;
  /// How many columns a bag has. A column of categories counts once.
  int64_t width() const;
  /// Their names, if the training data had any.
  const std::vector<std::string>& features() const;
  /// The fields that moved the training bags' predictions, the greatest first. Flat bags have none,
  /// unless they are a table of at most 256 named features.
  const std::vector<Importance>& important_fields() const;

  /// Float32 `[bags, outputs]`, as in Predictions::values and on the device of `rows`. That is the
  /// CPU or the model's.
  XTensor Predict(const XTensor& rows, const Segments& bags, const PredictOptions& options = {},
                  const RunOptions& run = {}) const;
  /// The same and more, for any bags. They need no labels.
  Predictions Predict(const Dataset& data, const PredictOptions& options = {},
                      const RunOptions& run = {}) const;

  /// The scores on held-out bags.
  std::vector<Estimate> Evaluate(const Dataset& data, const PredictOptions& options = {},
                                 const RunOptions& run = {}) const;

  /// For Sheaf's own use.
  explicit Model(Pipeline pipeline);

 private:
  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace sheaf::mil
