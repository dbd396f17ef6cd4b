// Steps of a layer's gradient that write a Float32 matrix and add up its columns in the same pass.
// Sums are in double, over pieces of the rows.
#pragma once

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/kernel/launch.h"
#include "sheaf/core/map/formula.h"

namespace sheaf::detail {

struct ColumnPolicy {
  static int64_t PieceRows(int64_t rows, int64_t columns, bool is_cuda) {
    if (!is_cuda) return Greatest<int64_t>(32, CeilDiv(rows, 64));
    return rows <= kOnePiece ? rows : Greatest<int64_t>(64, rows * columns >> 16);
  }

  // On a GPU. Up to kOnePiece rows, blocks are tall and narrow, and nothing is left to join.
  static constexpr int64_t kOnePiece = 4096;
  static constexpr int kNarrowColumns = 8;
  static constexpr int kTallThreads = 1024;
  static constexpr int kThreads = 256;
  static constexpr int kLoads = 4;  ///< In flight.
};

struct ColumnSums {
  SHEAF_SHARED int64_t pieces() const { return CeilDiv(rows, piece_rows); }
  SHEAF_SHARED void Keep(int64_t piece, int sum, int64_t column, double total) const {
    const int64_t i = (piece * count + sum) * columns + column;
    if (piece_rows >= rows) static_cast<float*>(out)[i] = static_cast<float>(total);
    if (piece_rows < rows) static_cast<double*>(out)[i] = total;
  }

  int64_t rows, columns, piece_rows;
  int count;  ///< For each column.
  void* out;  ///< `[pieces, count, columns]`; in float if there is one piece.
};

/// The gradient before a product's epilogue, whose sum is the bias's.
struct ActivationStep {
  static constexpr int kMostSums = 1;

  ColumnSums sums;
  Formula epilogue;
  const float* grad;
  const float* result;  ///< Null if there is no activation.
  void* out;            ///< May be `grad`, or null.
  bool narrows;         ///< On a GPU: `out` is in BFloat16.
};

/// Gated attention's scores: for each head, the sum over the columns of its weight times
/// Tanh(content + its bias) times Sigmoid(gate + its bias).
struct Gating {
  static constexpr int kMostHeads = 4;

  int64_t rows, columns;
  int heads;
  const float* both;  ///< Each row has the content and then the gate.
  const float* content_bias;
  const float* gate_bias;
  const float* weights;  ///< `[heads, columns]`
};

struct ScoresKernel : Gating {
  float* out;
};

/// The gradient of `both`. The sums are those of the two biases and of each head's weights.
struct GatingStep {
  static constexpr int kMostSums = 2 + Gating::kMostHeads;

  ColumnSums sums;
  Gating gating;
  const float* grad;
  float* out;
};

void RunOnCpu(const ActivationStep& step);
void RunOnCpu(const GatingStep& step);
void RunOnCpu(const ScoresKernel& kernel);
void RunOnCuda(Device device, const ActivationStep& step);
void RunOnCuda(Device device, const GatingStep& step);
void RunOnCuda(Device device, const ScoresKernel& kernel);

}  // namespace sheaf::detail
