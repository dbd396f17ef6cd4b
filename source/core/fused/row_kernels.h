// Operations that go through a row of numbers a few times, while it is in registers or in the
// cache.
#pragma once

#include <utility>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// row_passes.inc says what each computes.
enum class RowOperation {
  Softmax,
  SoftmaxGradient,
  LogSoftmax,
  LogSoftmaxGradient,
  SoftmaxOfNumbers,
  LogSoftmaxOfNumbers,
  CrossEntropy,
  CrossEntropyGradient,
  LayerNorm,
  LayerNormGradient,
  RmsNorm,
  RmsNormGradient,
  MeanLogisticLoss,
  MeanHuberLoss,
  Count
};

template <RowOperation kOperation>
struct OnRow {};

template <class Visitor>
void VisitRowOperation(RowOperation operation, const Visitor& visit) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (void)((operation == RowOperation{kIndex} && (visit(OnRow<RowOperation{kIndex}>()), true)) ||
           ...);
  }
  (std::make_index_sequence<static_cast<size_t>(RowOperation::Count)>());
}

struct RowPolicy {
  /// Up to so many losses, one team finds their mean and its gradient.
  static constexpr int64_t kFewLosses = 1 << 12;

  static constexpr int64_t kChainedVectors = 256;  ///< That a CPU adds up apart from the total.

  static constexpr int kFewestThreads = 128;
  static constexpr int kMostThreads = 512;
  static constexpr int kHeldVectors = 4;  ///< By a GPU's thread, if that holds the row.
  static constexpr int kHeldElements = 8;
  static constexpr int kFewestLanes = 4;

  /// Rows in a piece, when LayerNorm's parameters get their gradients.
  static int64_t PieceRows(int64_t rows, int64_t width, bool is_cuda) {
    return Greatest<int64_t>(16, is_cuda ? rows * width >> 18 : rows >> 6);
  }
};

/// What LayerNorm keeps of a row. The pivot and the mean are times the scale; for RmsNorm, 0.
template <class T>
struct RowMoments {
  static constexpr int kFields = 5;

  T scale, pivot, mean, inverse, sigma;
};

/// The rows are the layout's bags, which are consecutive and one column wide.
struct RowKernel {
  RowOperation operation;
  DataType dtype = DataType::Float32;
  Layout layout = {};
  const void* x = nullptr;     ///< The input, or for the gradient of a softmax its result.
  void* out = nullptr;         ///< Laid out as `x` is; for CrossEntropy, a number for each row.
  const void* grad = nullptr;  ///< Of the forward operation's `out`; or a mean loss's targets.
  void* kept = nullptr;        ///< A few numbers for each row, from the forward pass.
  const int64_t* labels = nullptr;
  const void* weight = nullptr;  ///< One for each place in a row.
  const void* bias = nullptr;
  double floor = 0;          ///< The root of LayerNorm's epsilon, or half of Huber's delta.
  double share = 0;          ///< What each row's cross-entropy is multiplied by.
  bool shares_grad = false;  ///< They all have one gradient.
};

void RunOnCpu(const RowKernel& kernel);
void RunOnCuda(Device device, const RowKernel& kernel);

/// Sums the gradients of LayerNorm's weight and bias over pieces of the rows.
struct NormParametersKernel {
  template <class T>
  SHEAF_SHARED static void Add(const RowMoments<T>& m, T x, T grad, double& weight, double& bias) {
    const T deviation = (x * m.scale - m.pivot) - m.mean;
    weight += static_cast<double>(grad) * (deviation == 0 ? 0 : deviation * m.inverse);
    bias += grad;
  }

  DataType dtype;
  int64_t rows, width, piece_rows;
  const void* x;
  const void* grad;
  const void* kept;
  double* out;  ///< `[pieces, 2, width]`
};

void RunOnCpu(const NormParametersKernel& kernel);
void RunOnCuda(Device device, const NormParametersKernel& kernel);

}  // namespace sheaf::detail
