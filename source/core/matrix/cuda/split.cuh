// Float32 products on Hopper's tensor cores. Each factor is split into two TF32 numbers, and three
// products of those miss at most the last two bits of a term. Tensor cores round their sums toward
// zero, so they add only 32 terms, and the rest is added in Float32.
//
// A block takes tiles of results in turn. Two groups fetch the factors into a ring of stages, each
// 32 deep, and two others multiply them.
#pragma once

#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/matrix/cuda/hopper.cuh"
#include "sheaf/core/matrix/kernels.h"

namespace sheaf::detail::cuda {

inline constexpr int kTileRows = 128, kStageDepth = 32, kFetchers = 2;
inline constexpr int kSplitThreads = (2 + kFetchers) * kGroupThreads;
/// For a thread that multiplies and one that fetches. They add up to twice what each starts with.
inline constexpr int kMultiplierRegisters = 184, kFetcherRegisters = 72;

// The host tells by this whether a GPU has loaded the code for sm_90a.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr int kBuiltThreads = kSplitThreads;
#else
inline constexpr int kBuiltThreads = kWarp;
#endif

struct SplitProduct {
  const float *a, *b, *bias;
  float* out;       ///< A matrix for each layer of the depth,
  float* row_sums;  ///< and a vector as in a ProductKernel.
  int rows, columns, depth;
  int layer_depth;
  unsigned down, across, tasks;
  bool accumulates, rectifies;
};

/// One layer of one tile.
template <int kColumns>
struct SplitTask {
  __device__ SplitTask(const SplitProduct& p, unsigned number)
      : left(number % p.across * kColumns),
        top(number / p.across % p.down * kTileRows),
        layer(number / p.across / p.down),
        begin(layer * p.layer_depth),
        end(begin + Least(p.layer_depth, p.depth - begin)) {}

  int left, top, layer, begin, end;
};

template <int kColumns>
struct SplitStages {
  static constexpr int kCount = kColumns == 128 ? 4 : 6;
  /// With these distances between the rows of `a`, a warp's reads are in different banks.
  static constexpr int kPitch = kStageDepth + 4, kTurnedPitch = kTileRows + 8;

  struct Stage {
    Panel<kColumns> high, low;  ///< Of `b`, with a row for each of its columns.
    float a[kTileRows * kPitch];
  };

  Stage at[kCount];
  Barrier filled[kCount], emptied[kCount];
};

/// The nearest TF32 number. With what is not finite, the rest is NaN.
__device__ inline float HighPart(float x) {
  return __uint_as_float((__float_as_uint(x) + 0x1000) & 0xffffe000);
}

/// The row of a panel for a column of `b`. A thread then has the results of four adjacent columns.
__device__ inline int PanelRow(int column) {
  return column / 32 * 32 + column % 4 * 8 + column / 4 % 4 * 2 + column / 16 % 2;
}

template <int kColumns, bool kTurnsA, bool kTurnsB>
struct SplitBlock {
  using Stages = SplitStages<kColumns>;
  using Stage = typename Stages::Stage;
  using Task = SplitTask<kColumns>;
  using Quad = Vector<float, 4>;

  __device__ __forceinline__ void CopyA(const Task& task, int done, Stage& stage) const {
    constexpr int kAcross = (kTurnsA ? kTileRows : kStageDepth) / 4;
    constexpr int kDown = kGroupThreads / kAcross;
    constexpr int kPitch = kTurnsA ? Stages::kTurnedPitch : Stages::kPitch;
    const int row = thread / kAcross, column = thread % kAcross * 4;
    const int first_row = (kTurnsA ? done : task.top) + row;
    const int first_column = (kTurnsA ? task.top : done) + column;
    const int width = kTurnsA ? p.rows : p.depth;
    const int rows = first_column < width ? (kTurnsA ? p.depth : p.rows) - first_row : 0;
    const float* from = p.a + int64_t{first_row} * width + first_column;
#pragma unroll
    for (int i = 0; i < kTileRows * kStageDepth / 4 / kGroupThreads; ++i) {
      const bool is_real = i * kDown < rows;
      StartCopy(&stage.a[(row + i * kDown) * kPitch + column], is_real ? from : p.a, is_real);
      from += int64_t{kDown} * width;
    }
  }

  static constexpr int kQuads = kColumns * kStageDepth / 4 / kGroupThreads;

  /// Where a thread's quad `i` of `b` starts in a stage. Unless `b` is turned, each four are a
  /// square.
  __device__ int ColumnOf(int i) const {
    return kTurnsB ? thread / 8 + i * 16 : thread % 16 * 4 + i / 4 * 64;
  }
  __device__ int DepthOf(int i) const { return kTurnsB ? thread % 8 * 4 : thread / 16 * 4 + i % 4; }

  __device__ __forceinline__ void ReadB(const Task& task, int done, Quad (&quads)[kQuads]) const {
    const int column = task.left + ColumnOf(0), k = done + DepthOf(0);
    const int64_t pitch = kTurnsB ? p.depth : p.columns;
    const float* from = p.b + (kTurnsB ? column * pitch + k : k * pitch + column);
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const int right = ColumnOf(i) - ColumnOf(0), deeper = DepthOf(i) - DepthOf(0);
      const bool is_real = right < p.columns - column && deeper < p.depth - k;
      quads[i] = is_real ? Quad::Load(kTurnsB ? from : from + deeper * pitch + right) : Quad{};
      if (kTurnsB) from += (ColumnOf(1) - ColumnOf(0)) * pitch;
    }
  }

  /// Asks for a later stage's lines of a factor whose rows are the depth.
  __device__ __forceinline__ void Prefetch(const float* factor, int width, int first, int count,
                                           int done, int end) const {
    const int k = done + 2 * kFetchers * kStageDepth + thread / 4, column = thread % 4 * 32;
    if (k < end && column < Least(count, width - first))
      StartPrefetch(factor + int64_t{k} * width + first + column);
  }

  __device__ __forceinline__ void SplitB(const Quad (&quads)[kQuads], Stage& stage) const {
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      float high[4], low[4];
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const float x = kTurnsB ? quads[i].at[k] : quads[i / 4 * 4 + k].at[i % 4];
        high[k] = HighPart(x);
        low[k] = x - high[k];
      }
      const int row = PanelRow(ColumnOf(i) + (kTurnsB ? 0 : i % 4)), vector = DepthOf(i) / 4;
      stage.high.At(row, vector) = make_float4(high[0], high[1], high[2], high[3]);
      stage.low.At(row, vector) = make_float4(low[0], low[1], low[2], low[3]);
    }
  }

  /// The fetching groups take the stages in turn.
  __device__ __forceinline__ void Fetch(int group) const {
    unsigned count = 0;
    for (unsigned number = blockIdx.x; number < p.tasks; number += gridDim.x) {
      const Task task(p, number);
      for (int done = task.begin; done < task.end; done += kStageDepth, ++count) {
        if (count % kFetchers != group) continue;
        const unsigned place = count % Stages::kCount;
        Quad quads[kQuads];
        ReadB(task, done, quads);
        if (kTurnsA) Prefetch(p.a, p.rows, task.top, kTileRows, done, task.end);
        if (kTurnsA) Prefetch(p.b, p.columns, task.left, kColumns, done, task.end);
        stages.emptied[place].Await(count / Stages::kCount - 1);
        SplitB(quads, stages.at[place]);
        // This would wait for the copies too.
        PublishStores();
        CopyA(task, done, stages.at[place]);
        stages.filled[place].ArriveAfterCopies();
        stages.filled[place].Arrive();
      }
    }
    FinishCopies();
  }

  /// A warp's square of `a`, from row `top` of the tile on.
  __device__ __forceinline__ Square SquareOf(const Stage& stage, int top, int step) const {
    const int lane = thread % kWarp;
    if constexpr (!kTurnsA) {
      return LoadSquare(reinterpret_cast<const char*>(
          &stage.a[(top + lane % 16) * Stages::kPitch + step * 8 + lane / 16 * 4]));
    } else {
      Square square;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int k = step * 8 + lane % 4 + i / 2 * 4, row = top + lane / 4 + i % 2 * 8;
        square.at[i] = __float_as_uint(stage.a[k * Stages::kTurnedPitch + row]);
      }
      return square;
    }
  }

  /// The small terms come first, so that they are not rounded to the size of the others.
  __device__ __forceinline__ void MultiplyStage(const Stage& stage, int top,
                                                float (&products)[kColumns / 2],
                                                float (&row_sums)[2]) const {
    constexpr int kSteps = kStageDepth / 8;
    Square high[kSteps], low[kSteps];
    float of_rows[2] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const Square square = SquareOf(stage, top, step);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float x = __uint_as_float(square.at[i]);
        high[step].at[i] = __float_as_uint(HighPart(x));
        low[step].at[i] = __float_as_uint(x - HighPart(x));
        if (kTurnsA) of_rows[i % 2] += x;
      }
    }
    row_sums[0] += of_rows[0], row_sums[1] += of_rows[1];
    BeforeProducts(high, low);
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      StartProducts(products, low[step], stage.high.Step(step), step > 0);
      StartProducts(products, high[step], stage.low.Step(step), true);
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step)
      StartProducts(products, high[step], stage.high.Step(step), true);
    FinishProducts(products);
  }

  /// Four results without tensor cores, whose parts make NaN of an infinity.
  __device__ __forceinline__ Quad PlainSums(const Task& task, int64_t row, int64_t column) const {
    Quad sums = {};
    const auto is_open = [&] {
      return IsNumber(sums.at[0]) || IsNumber(sums.at[1]) || IsNumber(sums.at[2]) ||
             IsNumber(sums.at[3]);
    };
#pragma unroll 1
    for (int done = task.begin; done < task.end && is_open(); done += kStageDepth) {
#pragma unroll 8
      for (int64_t k = done; k < Least(done + kStageDepth, task.end); ++k) {
        const float x = p.a[kTurnsA ? k * p.rows + row : row * p.depth + k];
#pragma unroll
        for (int i = 0; i < 4; ++i)
          sums.at[i] += x * p.b[kTurnsB ? (column + i) * p.depth + k : k * p.columns + column + i];
      }
    }
    return sums;
  }

  __device__ __forceinline__ void Write(const Task& task, int top,
                                        const float (&sums)[kColumns / 2]) const {
    constexpr int kResults = kColumns / 8;
    const int first_row = task.top + top + thread % kWarp / 4;
    const int first_column = task.left + thread % 4 * 4;
    const auto row_of = [&](int i) { return first_row + i % 2 * 8; };
    const auto column_of = [&](int i) { return first_column + i / 2 * 16; };
    const auto is_real = [&](int i) { return row_of(i) < p.rows && column_of(i) < p.columns; };
    float* const first = p.out + (int64_t{task.layer} * p.rows + first_row) * p.columns;
    const auto place_of = [&](int i) {
      return first + i % 2 * int64_t{8} * p.columns + column_of(i);
    };
    const auto addend_of = [&](int i) {
      const float* const from = p.accumulates ? place_of(i) : p.bias + column_of(i);
      return (p.accumulates || p.bias) && is_real(i) ? Quad::Load(from) : Quad{};
    };
    const auto store = [&](int i, Quad quad, const Quad& addend) {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        quad.at[k] += addend.at[k];
        if (p.rectifies) quad.at[k] = Larger(quad.at[k], 0.0F);
      }
      __stcs(reinterpret_cast<float4*>(place_of(i)),
             {quad.at[0], quad.at[1], quad.at[2], quad.at[3]});
    };
    Quad addends[kResults];
#pragma unroll
    for (int i = 0; i < kResults; ++i) addends[i] = addend_of(i);
    unsigned unsound = 0;
#pragma unroll
    for (int i = 0; i < kResults; ++i) {
      Quad quad;
#pragma unroll
      for (int k = 0; k < 4; ++k) quad.at[k] = sums[i / 4 * 16 + k * 4 + i % 2 * 2 + i / 2 % 2];
      const bool is_sound = isfinite(quad.at[0] + quad.at[1] + quad.at[2] + quad.at[3]);
      if (is_real(i) && is_sound) store(i, quad, addends[i]);
      if (is_real(i) && !is_sound) unsound |= 1 << i;
    }
    for (; unsound != 0; unsound &= unsound - 1) {
      const int i = __ffs(unsound) - 1;
      store(i, PlainSums(task, row_of(i), column_of(i)), addend_of(i));
    }
    __syncwarp();
  }

  /// Four lanes have parts of the sums of two rows.
  __device__ __forceinline__ void WriteSums(const Task& task, int top,
                                            const float (&parts)[2]) const {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      float sum = parts[i] + __shfl_xor_sync(kAllLanes, parts[i], 1);
      sum += __shfl_xor_sync(kAllLanes, sum, 2);
      const int row = task.top + top + thread % kWarp / 4 + i * 8;
      if (row < p.rows && thread % 4 == 0) p.row_sums[int64_t{task.layer} * p.rows + row] = sum;
    }
  }

  /// Each warp has 16 rows of the tile.
  __device__ __forceinline__ void Multiply(int group) const {
    const int top = (group * kGroupThreads + thread) / kWarp * 16;
    unsigned count = 0;
    for (unsigned number = blockIdx.x; number < p.tasks; number += gridDim.x) {
      const Task task(p, number);
      float sums[kColumns / 2] = {}, products[kColumns / 2] = {}, row_sums[2] = {};
      const bool has_rows = task.top + group * kTileRows / 2 < p.rows;
      for (int done = task.begin; done < task.end; done += kStageDepth, ++count) {
        const unsigned place = count % Stages::kCount;
        stages.filled[place].Await(count / Stages::kCount);
        if (has_rows) MultiplyStage(stages.at[place], top, products, row_sums);
        // One lane could arrive for its warp, but racecheck would then report the others' reads.
        stages.emptied[place].Arrive();
#pragma unroll
        for (int i = 0; i < kColumns / 2; ++i) sums[i] += products[i];
      }
      if (kTurnsA && p.row_sums && task.left == 0) WriteSums(task, top, row_sums);
      Write(task, top, sums);
    }
  }

  const SplitProduct& p;
  Stages& stages;
  unsigned thread;  ///< In its group.
};

template <int kColumns, bool kTurnsA, bool kTurnsB>
__global__ void __launch_bounds__(kBuiltThreads, 1)
    MultiplyInParts(const __grid_constant__ SplitProduct product) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  using Stages = SplitStages<kColumns>;
  char* const bytes = SharedBytes();
  auto& stages = *reinterpret_cast<Stages*>(bytes + -SharedAddress(bytes) % alignof(Stages));
  if (threadIdx.x < Stages::kCount) {
    stages.filled[threadIdx.x].Start(2 * kGroupThreads);
    stages.emptied[threadIdx.x].Start(2 * kGroupThreads);
  }
  __syncthreads();
  const SplitBlock<kColumns, kTurnsA, kTurnsB> block{product, stages, threadIdx.x % kGroupThreads};
  const int group = __shfl_sync(kAllLanes, threadIdx.x / kGroupThreads, 0);
  if (group < 2) {
    RaiseRegisters<kMultiplierRegisters>();
    block.Multiply(group);
  } else {
    LowerRegisters<kFetcherRegisters>();
    block.Fetch(group - 2);
  }
#endif
}

}  // namespace sheaf::detail::cuda
