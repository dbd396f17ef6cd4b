// What the benchmark knows of an operation. The table is in cases.cpp.
#pragma once

#include <concepts>

#include "workload.h"

namespace bench {

/// The families of rows in which a reduction is timed.
enum Family : unsigned {
  kDense = 1 << 0,
  /// Also in 16 bits. The check of the gradient needs f(c x) = c f(x) for c > 0.
  kSegment = 1 << 1,
  kWhole = 1 << 2,  ///< Whole jobs, by offsets and by keys.
  kEdges = 1 << 3,
  kSkipNan = 1 << 4,
  kQuantile = 1 << 5,
  /// The sweep draws it in its other families. A new member changes the sweep's seeded rows.
  kSweep = 1 << 6,
};

/// One of Sheaf's reductions, from a generic lambda that calls it.
class Reducer {
 public:
  using XTensor = sheaf::XTensor;
  using Options = sheaf::ReduceOptions;

  Reducer() = default;
  template <std::invocable<const XTensor&, int, const Options&> F>
  Reducer(F reduce) : along_(reduce), in_bags_(reduce) {
    if constexpr (std::invocable<F, const XTensor&, const Options&>) all_ = reduce;
  }

  /// Over all the elements if `dim` is negative.
  XTensor operator()(const XTensor& x, int dim, const Options& options) const {
    return dim < 0 ? all_(x, options) : along_(x, dim, options);
  }
  XTensor operator()(const XTensor& x, const sheaf::Segments& bags, const Options& options) const {
    return in_bags_(x, bags, options);
  }

 private:
  std::function<XTensor(const XTensor&, const Options&)> all_;
  std::function<XTensor(const XTensor&, int, const Options&)> along_;
  std::function<XTensor(const XTensor&, const sheaf::Segments&, const Options&)> in_bags_;
};

/// The elements behind one result, which is never empty. A reference may reorder them.
struct Sample {
  std::vector<float> values;
  std::vector<float> weights;
};

/// A reduction, which has `reduce`, or an operation around reductions, which has `around`.
struct Case {
  const char* name;
  Reducer reduce = {};
  unsigned families = 0;
  /// Plain loops in double. Only whole jobs, edges and skip-nan have a check that needs none.
  double (*reference)(Sample&) = nullptr;
  bool is_exact = false;       ///< It must equal its reference.
  bool is_sum = false;         ///< It needs no `empty`, and its error grows with the length.
  bool is_weighted = false;    ///< It takes a weight for each element or edge.
  bool forward_only = false;   ///< Its whole jobs have no gradient.
  bool saves_indices = false;  ///< For its gradient, in as much memory as the result.
  int64_t result_sizes = 1;    ///< The memory of all that it returns, over that of the values.
  std::function<Job(const Spec&, const sheaf::XTensor& x)> around = {};
};

/// Throws if the table has no such operation.
const Case& CaseOf(const std::string& name);

/// The names of the reductions that are in all of `families`, in the table's order.
std::vector<std::string> ReductionsIn(unsigned families);

}  // namespace bench
