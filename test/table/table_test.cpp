// The checks that each row of the table gets, on each device.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <tuple>

#include "sheaf/tensor/cpu/parallel.h"
#include "sheaf/tensor/state.h"
#include "support/testing.h"
#include "table/case.h"

namespace sheaf::test {
namespace {

class Operation : public DeviceTest, public testing::WithParamInterface<std::tuple<size_t, bool>> {
 protected:
  void SetUp() override { Choose(std::get<1>(GetParam())); }

  static const Case& row() { return Table()[std::get<0>(GetParam())]; }

  /// Calls `check(problem, turn)` for each of the row's problems, until one fails. Sanitizers run
  /// slowly, so SHEAF_TEST_THIN=1 takes every seventh problem, from a start that differs by row.
  static void ForEachProblem(const std::function<void(const Problem&, int)>& check) {
    const std::vector<Problem> problems = row().problems();
    const size_t step = IsSet("SHEAF_TEST_THIN") ? 7 : 1;
    for (size_t i = std::get<0>(GetParam()) % step; i < problems.size() && !HasFailure();
         i += step) {
      if (IsSet("SHEAF_TEST_SMALL") && problems[i].inputs[0].shape.size() > 80000) continue;
      SCOPED_TRACE(problems[i].Describe());
      check(problems[i], static_cast<int>(i + std::get<0>(GetParam())));
    }
  }
};

/// An input between guard values that would spoil a result if they were read. An odd margin also
/// takes it off the alignment of vectors.
XTensor Guarded(const Array& array, DataType dtype, Device device, int64_t margin) {
  std::vector<double> padded(array.values.size() + 2 * margin, HUGE_VAL);
  std::copy(array.values.begin(), array.values.end(), padded.begin() + margin);
  const XTensor whole = To(Cast(FromVector(padded, {std::ssize(padded)}), dtype), device);
  return detail::View(whole, array.shape, margin);
}

Call MakeCall(const Problem& problem, DataType dtype, Device device, bool tracked, int turn = 0) {
  Call call;
  for (const Array& input : problem.inputs) {
    const int64_t margin = turn % 4 == 3 ? 1 : turn % 4 == 1 ? 16 : 0;
    call.in.push_back(Guarded(input, input.dtype.value_or(dtype), device, margin));
    if (tracked && !input.dtype && input.has_gradient) call.in.back().set_requires_grad(true);
  }
  if (problem.mask) call.mask = Guarded(*problem.mask, DataType::Bool, device, turn % 5 == 4);
  if (problem.holes) call.holes = Guarded(*problem.holes, dtype, device, 0);
  call.skips_nan = problem.skips_nan;
  std::visit(
      [&]<class O>(const O& over) {
        if constexpr (std::same_as<O, BagLists>) {
          int64_t members = 0;
          for (const auto& list : over.lists) members += std::ssize(list);
          call.over = over.Make(over.is_partition ? members : call.in[0].dim(0), device);
        } else {
          call.over = over;
        }
      },
      problem.over);
  return call;
}

testing::AssertionResult Agree(const std::vector<double>& found, const std::vector<double>& wanted,
                               const std::function<double(size_t)>& allowed) {
  if (found.size() != wanted.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] == wanted[i] || (std::isnan(found[i]) && std::isnan(wanted[i]))) continue;
    if (std::isfinite(wanted[i]) && std::abs(found[i] - wanted[i]) <= allowed(i)) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << found[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

/// What a result of `dtype` makes of an exact one: the limit for an infinity, and wrapping.
std::vector<double> HeldBy(DataType dtype, std::vector<double> values) {
  for (double& value : values) {
    if (dtype == DataType::Float32 && std::abs(value) > FLT_MAX) value *= HUGE_VAL;
    if (dtype == DataType::Int64) value = std::clamp(value, -0x1p63, 0x1p63);
    if (dtype == DataType::Bool) value = value > 0 ? 1 : 0;
    if (dtype != DataType::Int32) continue;
    value = std::isinf(value) ? std::clamp<double>(value, INT32_MIN, INT32_MAX)
                              : static_cast<int32_t>(static_cast<int64_t>(value));
  }
  return values;
}

/// The gradients of all the inputs, end to end, for a seed that is the same for every type and
/// device.
std::vector<double> AllGradients(const Case& row, const Call& call) {
  const XTensor result = row.run(call);
  Generator generator(1);
  Backward(result, Cast(Uniform(result.shape(), generator, result.device()) + 0.5, result.dtype()));
  std::vector<double> all;
  for (const XTensor& input : call.in) {
    if (!input.requires_grad()) continue;
    const std::vector<double> grad = ValuesOf(input.grad());
    all.insert(all.end(), grad.begin(), grad.end());
    input.ClearGrad();
  }
  return all;
}

Data OddData(int turn) { return static_cast<Data>(1 + turn % (static_cast<int>(Data::Count) - 1)); }

TEST_P(Operation, MatchesItsReference) {
  const auto check = [&](const Problem& empty, int turn, Data data,
                         const std::vector<DataType>& types) {
    SCOPED_TRACE("data of kind " + std::to_string(static_cast<int>(data)));
    Problem problem = Filled(empty, data, types[0]);
    const Array wanted = row().reference(problem);
    std::vector<Call> calls;
    for (const DataType dtype : types) {
      // A recorded operation can take another kernel.
      const bool tracked = turn % 3 == 0 && types[0] == DataType::Float32;
      calls.push_back(MakeCall(problem, dtype, device(), tracked, turn));
    }
    for (double& value : problem.inputs[0].values)
      value = std::isfinite(value)                     ? std::abs(value)
              : problem.skips_nan && std::isnan(value) ? value
                                                       : 0;
    const auto& size_of = row().inner_reference ? row().inner_reference : row().reference;
    const Array sizes = row().ulps > 0 ? size_of(problem) : wanted;
    OnEachTarget([&] {
      for (const Call& call : calls) {
        const XTensor found = row().run(call);
        const DataType dtype = call.in[0].dtype();
        const double unit = dtype == DataType::Float32   ? 0x1p-23
                            : dtype == DataType::Float64 ? 0x1p-52
                                                         : 0;
        ASSERT_EQ(found.shape(), wanted.shape);
        ASSERT_EQ(found.device(), device());
        ASSERT_TRUE(Agree(ValuesOf(found), HeldBy(found.dtype(), wanted.values), [&](size_t i) {
          return row().ulps * unit *
                 std::max({row().floor, std::abs(wanted.values[i]), std::abs(sizes.values[i])});
        })) << dtype;
      }
    });
  };
  ForEachProblem([&](const Problem& problem, int turn) {
    const std::vector<DataType> floats = {DataType::Float32, DataType::Float64};
    check(problem, turn, problem.data.value_or(Data::Distinct), floats);
    if (problem.data || problem.is_distinct) return;
    check(problem, turn + 1, OddData(turn), floats);
    if (turn % 2 == 0) check(problem, turn / 2, Data::Special, floats);
    if (row().integers) check(problem, turn, OddData(turn + 3), {DataType::Int32, DataType::Int64});
    if (row().bools) check(problem, turn, OddData(turn + 3), {DataType::Bool});
  });
}

TEST_P(Operation, GivesTheSameBitsAtAnyThreadCount) {
  const int threads = ThreadCount();
  bool used_threads = false;
  ForEachProblem([&](const Problem& empty, int turn) {
    if (empty.inputs[0].shape.size() < 4000) return;
    const Call call =
        MakeCall(Filled(empty, turn % 2 ? Data::HeavyTailed : Data::Ties, DataType::Float32),
                 DataType::Float32, device(), row().gradient);
    std::vector<double> first;
    for (const int count : {1, 2, 7}) {
      SetThreadCount(count);
      const int64_t loops = detail::threaded_loops;
      const XTensor result = row().run(call);
      used_threads |= detail::threaded_loops > loops;
      std::vector<double> bits = ValuesOf(result);
      if (row().gradient) {
        for (const double grad : AllGradients(row(), call)) bits.push_back(grad);
      }
      if (count == 1) first = bits;
      EXPECT_EQ(std::memcmp(bits.data(), first.data(), bits.size() * sizeof(double)), 0) << count;
    }
  });
  SetThreadCount(threads);
  if (row().uses_threads && !device().is_cuda() && !IsSet("SHEAF_TEST_THIN") &&
      !IsSet("SHEAF_TEST_SMALL")) {
    EXPECT_TRUE(used_threads) << "no problem of this row is large enough for threads";
  }
}

// The other checks vouch for Float32, so here it is the reference, on inputs that 16 bits hold.
TEST_P(Operation, KeepsToFloat32InSixteenBits) {
  ForEachProblem([&](const Problem& empty, int turn) {
    if (empty.data) return;
    const DataType half = turn % 2 ? DataType::Float16 : DataType::BFloat16;
    const double unit = turn % 2 ? 0x1p-10 : 0x1p-7;
    Problem problem = Filled(empty, Data::Distinct, DataType::Float32);
    for (Array& input : problem.inputs) {
      if (!input.dtype) input.values = ValuesOf(Cast(FromVector(input.values, input.shape), half));
    }
    const Call narrow = MakeCall(problem, half, device(), row().gradient, turn / 2);
    const Call wide = MakeCall(problem, DataType::Float32, device(), row().gradient);
    const XTensor found = row().run(narrow);
    const XTensor exact = row().run(wide);
    ASSERT_EQ(found.dtype(), exact.dtype() == DataType::Float32 ? half : exact.dtype());
    const std::vector<double> wanted = ValuesOf(Cast(exact, found.dtype()));
    const double units = row().ulps == 0 ? 0 : row().floor == 1 ? 8 : 3;
    ASSERT_TRUE(Agree(ValuesOf(found), wanted, [&](size_t i) {
      return units * unit * std::max(1.0, std::abs(wanted[i]));
    })) << half;
    if (!row().gradient) return;

    // An element next to a kink can fall on its other side, so the error is judged in total.
    const std::vector<double> grads = AllGradients(row(), narrow);
    const std::vector<double> exact_grads = AllGradients(row(), wide);
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < grads.size(); ++i) {
      if (std::abs(exact_grads[i]) > 6e4) continue;
      error += std::abs(grads[i] - exact_grads[i]);
      size += std::abs(exact_grads[i]) + 1e-3;
    }
    ASSERT_LE(error, 8 * unit * size) << half;
  });
}

using Differentiable = Operation;

TEST_P(Differentiable, AgreesWithFiniteDifferences) {
  ForEachProblem([&](const Problem& problem, int turn) {
    if (problem.data) return;
    Call call = MakeCall(Filled(problem, Data::Distinct, DataType::Float64), DataType::Float64,
                         device(), true, turn);
    const auto function = [&](const std::vector<XTensor>& inputs) {
      return row().run({inputs, call.over, call.mask, call.holes, call.skips_nan});
    };
    const int64_t samples = call.in[0].size() > 2000 ? 4 : 16;
    // A GPU's second derivatives are compared with the CPU's, below.
    const int64_t size = call.in[0].size();
    const int order = device().is_cuda() || (size > 2000 && turn % 8 > 0) ? 1 : size > 30 ? 2 : 3;
    EXPECT_EQ(
        GradCheck(function, call.in, {.step = 5e-7, .samples = samples, .order = order}).message,
        "");
  });
}

// Finite differences check a few elements; this carries their verdict to all the elements, in both
// types and on every target, and to ties, which must go to the same elements everywhere.
TEST_P(Differentiable, AgreesWithTheGradientInFloat64OnTheCpu) {
  ForEachProblem([&](const Problem& empty, int turn) {
    const Problem problem = Filled(
        empty, empty.data.value_or(turn % 2 ? Data::Distinct : Data::Ties), DataType::Float32);
    const std::vector<double> wanted =
        AllGradients(row(), MakeCall(problem, DataType::Float64, Device::Cpu(), true));
    double largest = 0;
    for (const double grad : wanted) largest = std::max(largest, std::abs(grad));
    // The gradient of a broadcast input sums many terms, which can cancel.
    const int64_t size = problem.inputs[0].shape.size();
    const int64_t terms = size / std::max<int64_t>(1, problem.inputs.back().shape.size());
    for (const DataType dtype : {DataType::Float32, DataType::Float64}) {
      const Call call = MakeCall(problem, dtype, device(), true, turn);
      const auto allowed = [&](int64_t i) {
        return (largest * 512 + static_cast<double>(i < size ? 1 : terms) * 16) *
               (dtype == DataType::Float32 ? 0x1p-23 : 0x1p-52);
      };
      OnEachTarget(
          [&] { ASSERT_TRUE(Agree(AllGradients(row(), call), wanted, allowed)) << dtype; });
    }
  });
}

/// The gradients, end to end, and after them the gradients of their sum with fixed weights.
std::vector<double> TwoOrders(const Case& row, const Call& call) {
  std::vector<XTensor> inputs = call.in;
  std::erase_if(inputs, std::not_fn(&XTensor::requires_grad));
  Generator generator(1);
  const auto draw = [&](const XTensor& like) {
    return Cast(Uniform(like.shape(), generator, like.device()) + 0.5, like.dtype());
  };
  const XTensor result = row.run(call);
  const XTensor seed = draw(result).set_requires_grad(true);
  std::vector<XTensor> all = Gradients(result, inputs, {.create_graph = true, .seed = seed});
  XTensor total = Zeros({}, seed.device(), seed.dtype());
  for (const XTensor& grad : all) total = total + Cast(ReduceSum(grad * draw(grad)), seed.dtype());
  inputs.push_back(seed);
  for (const XTensor& grad : Gradients(total, inputs)) all.push_back(grad);
  for (XTensor& grad : all) grad = Reshape(Cast(Detach(grad), DataType::Float64), {grad.size()});
  return ValuesOf(Concatenate(all));
}

// Fused kernels are for Float32, which finite differences cannot check.
TEST_P(Differentiable, HasSecondDerivativesThatAgreeWithFloat64OnTheCpu) {
  ForEachProblem([&](const Problem& empty, int turn) {
    if (empty.data || empty.inputs[0].shape.size() > 20000) return;
    const Problem problem = Filled(empty, Data::Distinct, DataType::Float32);
    const std::vector<double> wanted =
        TwoOrders(row(), MakeCall(problem, DataType::Float64, Device::Cpu(), true));
    double largest = 1;
    for (const double grad : wanted) largest = std::max(largest, std::abs(grad));
    // In a norm's, terms of the size 1 / x cancel.
    double cancelled = 0;
    for (const double x : problem.inputs[0].values)
      cancelled = std::max(cancelled, x == 0 ? 0 : 0x1p-19 / std::abs(x));
    const Call call = MakeCall(problem, DataType::Float32, device(), true, turn);
    std::vector<double> found = TwoOrders(row(), call);
    ASSERT_TRUE(Agree(found, HeldBy(DataType::Float32, wanted),
                      [&](size_t /*i*/) { return std::max(1e-3 * largest, cancelled); }));
    // Recording the gradients does not change them.
    const std::vector<double> unrecorded = AllGradients(row(), call);
    found.resize(unrecorded.size());
    ASSERT_TRUE(Agree(found, unrecorded, [&](size_t /*i*/) { return 1e-5 * largest; }));
  });
}

auto Rows(bool with_gradient) {
  std::vector<size_t> rows;
  for (size_t i = 0; i < Table().size(); ++i) {
    if (Table()[i].gradient || !with_gradient) rows.push_back(i);
  }
  return testing::Combine(testing::ValuesIn(rows), testing::Bool());
}

std::string NameOf(const testing::TestParamInfo<std::tuple<size_t, bool>>& info) {
  return Table()[std::get<0>(info.param)].name + (std::get<1>(info.param) ? "Cuda" : "Cpu");
}

INSTANTIATE_TEST_SUITE_P(, Operation, Rows(false), NameOf);
INSTANTIATE_TEST_SUITE_P(, Differentiable, Rows(true), NameOf);

}  // namespace
}  // namespace sheaf::test
