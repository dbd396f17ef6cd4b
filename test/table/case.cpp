#include "table/case.h"

#include <numeric>

#include <algorithm>

namespace sheaf::test {

Case Case::AlsoOn(const Shape& shape) const {
  return Changed<Problems>(&Case::problems, [before = problems, shape] {
    std::vector<Problem> all = before();
    all.push_back({.inputs = {{shape}}, .is_distinct = true});
    return all;
  });
}

Case Unary(const std::string& name, const std::function<XTensor(const XTensor&)>& run,
           const std::function<double(double)>& reference) {
  return {name, UnaryProblems, [run](const Call& call) { return run(call.in[0]); },
          [reference](const Problem& problem) {
            Array result = problem.inputs[0];
            for (double& value : result.values) value = reference(value);
            return result;
          }};
}

Case Binary(const std::string& name,
            const std::function<XTensor(const XTensor&, const XTensor&)>& run,
            const std::function<double(double, double)>& reference) {
  return {
      name, BroadcastProblems, [run](const Call& call) { return run(call.in[0], call.in[1]); },
      [reference](const Problem& problem) {
        const Array& a = problem.inputs[0];
        const Array& b = problem.inputs[1];
        std::vector<int64_t> dims;
        for (int back = std::max(a.shape.order(), b.shape.order()); back > 0; --back) {
          const bool from_a = back <= a.shape.order() && a.shape[-back] != 1;
          dims.push_back(from_a ? a.shape[-back] : back <= b.shape.order() ? b.shape[-back] : 1);
        }
        Array result{dims};
        for (int64_t i = 0; i < result.shape.size(); ++i) {
          result.values.push_back(
              reference(a.Broadcast(result.shape, i), b.Broadcast(result.shape, i)));
        }
        return result;
      }};
}

Sample SampleOf(const Problem& problem, const Slice& slice) {
  const Array& x = problem.inputs[0];
  Sample sample{{}, {}, slice.indices};
  for (const int64_t i : slice.positions) {
    sample.x.push_back(x.values[i]);
    sample.weights.push_back(problem.inputs.size() > 1 ? problem.inputs[1].Broadcast(x.shape, i)
                                                       : 1);
  }
  return sample;
}

Case Reduction(const std::string& name, const Run& run,
               const std::function<double(const Sample&)>& reference, const Problems& problems) {
  return {name, problems, run, [reference](const Problem& problem) {
            const Slices slices = SlicesOf(problem);
            Array result{slices.shape};
            for (const Slice& slice : slices.all)
              result.values.push_back(reference(SampleOf(problem, slice)));
            return result;
          }};
}

Case Transform(const std::string& name, const Run& run,
               const std::function<std::vector<double>(const Sample&)>& reference,
               const Problems& problems) {
  return {name, problems, run, [reference](const Problem& problem) {
            Array result = problem.inputs[0];
            for (const Slice& slice : SlicesOf(problem).all) {
              const std::vector<double> values = reference(SampleOf(problem, slice));
              for (size_t i = 0; i < values.size(); ++i)
                result.values[slice.positions[i]] = values[i];
            }
            return result;
          }};
}

Run WithAllDims(const Run& run) {
  return [run](Call call) {
    if (std::holds_alternative<Everything>(call.over) && call.in[0].order() > 1) {
      std::vector<int> dims(call.in[0].order());
      std::iota(dims.begin(), dims.end(), 0);
      call.over = Dims(dims);
    }
    return run(call);
  };
}

}  // namespace sheaf::test
