// A narrow state takes all its steps in one launch. A *group* has a thread for each unit and a few
// neighbouring slots, whose states it passes round through shared memory; the weights come from the
// cache. A wide state takes a product and a GruStepKernel for each step.
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/map/formula.h"
#include "sheaf/core/recurrent/kernels.h"

namespace sheaf::detail {
namespace cuda {
namespace {

#include "sheaf/core/map/formulas.inc"
// This needs those.
#include "sheaf/core/recurrent/cell.inc"

template <class T>
struct Unit {
  using V = T;

  __device__ T Load(const void* memory, int64_t first) const {
    return static_cast<const T*>(memory)[first + unit];
  }
  __device__ void Store(void* memory, int64_t first, T value) const {
    static_cast<T*>(memory)[first + unit] = value;
  }

  int64_t unit;
};

template <class T>
struct StepUnit {
  __device__ void operator()(int64_t i) const {
    const int64_t slot = i / width;
    const GruKernel& gru = kernel.gru;
    TakeStep(kernel, Unit<T>{i - slot * gru.width}, slot,
             gru.RowOf(gru.BagIn(kernel.first + slot), kernel.step));
  }

  GruStepKernel kernel;
  Divider width;
};

template <class T, int kBags>
struct Group {
  using Each = Vector<T, kBags>;

  /// Each unit has `vectors` of Each in shared memory.
  __device__ Group(const GruKernel& gru, int vectors)
      : width(static_cast<int>(gru.width)), unit(threadIdx.x % width) {
    extern __shared__ __align__(16) unsigned char group_memory[];
    const int64_t block_first = int64_t{blockIdx.x} * (blockDim.x / width) * kBags;
    const int group = threadIdx.x / width;
    first = block_first + group * kBags;
    steps = gru.BagIn(block_first).length;
    shared = reinterpret_cast<Each*>(group_memory) + group * vectors * width;
#pragma unroll
    for (int b = 0; b < kBags; ++b)
      bags[b] = first + b < gru.bags ? gru.BagIn(first + b) : GruKernel::Bag{0, 0};
  }

  const int width, unit;
  int64_t first;
  int64_t steps;  ///< Of the block's longest bag, as its groups keep in step.
  Each* shared;
  GruKernel::Bag bags[kBags];
};

template <class T, int kBags>
__global__ void __launch_bounds__(GruPolicy::kMostWholeWidth)
    RunForward(const __grid_constant__ GruKernel gru) {
  using Each = Vector<T, kBags>;
  const Group<T, kBags> group(gru, 1);
  const int width = group.width;
  const Unit<T> own{group.unit};
  const Gates<T> bias = LoadGates(own, gru.bias, 0, width);
  Each states = {};
#pragma unroll
  for (int b = 0; b < kBags; ++b) {
    if (group.bags[b].length > 0) states.at[b] = own.Load(gru.states, (group.first + b) * width);
  }
  for (int64_t step = 0; step < group.steps; ++step) {
    group.shared[group.unit] = states;
    __syncthreads();
    int64_t rows[kBags] = {};
    Gates<T> of_input[kBags] = {}, of_state[kBags];
#pragma unroll
    for (int b = 0; b < kBags; ++b) {
      of_state[b] = bias;
      if (step >= group.bags[b].length) continue;
      rows[b] = gru.RowOf(group.bags[b], step);
      of_input[b] = LoadGates(own, gru.in, 3 * rows[b] * width, width);
    }
    const T* weights = static_cast<const T*>(gru.weight) + group.unit;
#pragma unroll 8
    for (int k = 0; k < width; ++k, weights += 3 * width) {
      const Gates<T> w{__ldg(weights), __ldg(weights + width), __ldg(weights + 2 * width)};
      const Each others = group.shared[k];
#pragma unroll
      for (int b = 0; b < kBags; ++b) {
        of_state[b].reset += w.reset * others.at[b];
        of_state[b].update += w.update * others.at[b];
        of_state[b].candidate += w.candidate * others.at[b];
      }
    }
    __syncthreads();
#pragma unroll
    for (int b = 0; b < kBags; ++b) {
      if (step < group.bags[b].length)
        states.at[b] = Advance(gru, own, rows[b], of_input[b], of_state[b], states.at[b]);
    }
  }
}

template <class T, int kBags>
__global__ void __launch_bounds__(GruPolicy::kMostWholeWidth)
    RunBackward(const __grid_constant__ GruKernel gru) {
  using Each = Vector<T, kBags>;
  const Group<T, kBags> group(gru, 3);
  const int width = group.width;
  const Unit<T> own{group.unit};
  T carried[kBags] = {};
  int64_t rows[kBags] = {};
  SavedStep<T> recalled[kBags] = {};
  // A step's values are fetched while the product of the step before is taken.
  const auto fetch = [&](int64_t step) {
#pragma unroll
    for (int b = 0; b < kBags; ++b) {
      if (step < 0 || step >= group.bags[b].length) continue;
      rows[b] = gru.RowOf(group.bags[b], step);
      recalled[b] = Recall(gru, own, rows[b]);
    }
  };
  fetch(group.steps - 1);
  for (int64_t step = group.steps - 1; step >= 0; --step) {
    Each grads[3] = {};
#pragma unroll
    for (int b = 0; b < kBags; ++b) {
      if (step >= group.bags[b].length) continue;
      const Gates<T> of_state = Retreat(gru, own, rows[b], recalled[b], carried[b]);
      grads[0].at[b] = of_state.reset;
      grads[1].at[b] = of_state.update;
      grads[2].at[b] = of_state.candidate;
    }
#pragma unroll
    for (int gate = 0; gate < 3; ++gate) group.shared[gate * width + group.unit] = grads[gate];
    __syncthreads();
    fetch(step - 1);
    Each sums[3] = {};
    const T* weights = static_cast<const T*>(gru.weight) + group.unit;
#pragma unroll 8
    for (int k = 0; k < width; ++k, weights += width) {
#pragma unroll
      for (int gate = 0; gate < 3; ++gate) {
        const T weight = __ldg(weights + gate * width * width);
        const Each others = group.shared[gate * width + k];
#pragma unroll
        for (int b = 0; b < kBags; ++b) sums[gate].at[b] += weight * others.at[b];
      }
    }
    __syncthreads();
#pragma unroll
    for (int b = 0; b < kBags; ++b) {
      if (step < group.bags[b].length) carried[b] += sums[0].at[b] + sums[1].at[b] + sums[2].at[b];
    }
  }
#pragma unroll
  for (int b = 0; b < kBags; ++b) {
    if (group.bags[b].length > 0) own.Store(gru.states, (group.first + b) * width, carried[b]);
  }
}

template <class T, int kBags>
void QueueAllSteps(const Stream& stream, const GruKernel& gru, int groups) {
  const int threads = groups * static_cast<int>(gru.width);
  Queue(stream, gru.is_gradient ? RunBackward<T, kBags> : RunForward<T, kBags>,
        CeilDiv(gru.bags, groups * kBags),
        BlockSize(threads, (gru.is_gradient ? 3 : 1) * threads * kBags * sizeof(T)), gru);
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const GruKernel& kernel) {
  const cuda::Stream stream(device);
  const int groups = Greatest(GruPolicy::kFewestThreads / static_cast<int>(kernel.width), 1);
  const bool are_many = kernel.bags >= GruPolicy::kFewestBlocks * groups * GruPolicy::kManyBags;
  if (kernel.dtype == DataType::Float64) {
    cuda::QueueAllSteps<double, GruPolicy::kFewBags>(stream, kernel, groups);
  } else if (are_many) {
    cuda::QueueAllSteps<float, GruPolicy::kManyBags>(stream, kernel, groups);
  } else {
    cuda::QueueAllSteps<float, GruPolicy::kFewBags>(stream, kernel, groups);
  }
}

void RunOnCuda(Device device, const GruStepKernel& kernel) {
  const cuda::Stream stream(device);
  VisitFloat(kernel.gru.dtype, [&]<class T>(T) {
    cuda::Loop(stream, kernel.count * kernel.gru.width,
               cuda::StepUnit<T>{kernel, Divider(kernel.gru.width)});
  });
}

}  // namespace sheaf::detail
