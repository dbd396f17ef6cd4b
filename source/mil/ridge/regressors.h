// What the ridge model sees of a bag: the scores of its aggregates, and its terms.
#pragma once

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil/nested/aggregates.h"
#include "sheaf/mil/nested/terms.h"
#include "sheaf/mil/ridge/normal_scores.h"

namespace sheaf::mil {

/// All of it comes from the training bags alone.
struct Regressors {
  /// The tree's aggregates come first. Then, for a matrix that is no part of the tree, come the
  /// number of a bag's instances and each of those statistics of the `features`.
  int64_t Aggregated(int64_t features) const {
    return WidthOf(blocks) + (of_matrix.empty() ? 0 : 1 + std::ssize(of_matrix) * features);
  }
  /// A constant 1, the curves' scores and the terms.
  int64_t size() const { return 1 + std::ssize(curves) + TermsIn(lexicons); }

  std::vector<Block> blocks = {};
  std::vector<Statistic> of_matrix = {};
  std::vector<ScoreCurve> curves = {};
  std::vector<Lexicon> lexicons = {};
};

struct RegressorOptions {
  bool lists = true;         ///< Whether more than a bag's own fields is seen.
  bool keeps_sizes = false;  ///< As for CurvesOf.
  int64_t outputs = 1;       ///< The more there are, the fewer terms are kept.
};

// Every rank of the `team` takes part in these, and gets the same.

Regressors RegressorsFor(const Coder& coder, const Ranks& team, const Indices& bags,
                         const RegressorOptions& options);

/// Float32 `[bags, aggregates]`.
XTensor AggregatesOf(const Regressors& regressors, const Coder& coder, const Ranks& team,
                     const Indices& bags);

/// Some bags' regressors.
struct Design {
  XTensor dense;                         ///< Float32 `[bags, 1 + curves]`.
  std::vector<std::vector<Term>> terms;  ///< Each bag's.
};

Design DesignOf(const Regressors& regressors, const Coder& coder, const Ranks& team,
                const Indices& bags);

/// Each regressor's prior variance, up to a factor. It is 0 for the constant.
std::vector<float> PriorsOf(const Regressors& regressors, const Design& design);

}  // namespace sheaf::mil
