// A small product is one kernel of Sheaf's own, epilogue included, as cuBLAS would take longer to
// choose a kernel than that takes to run. Larger ones are cuBLAS's, and then one pass for the
// epilogue.
#include <cublas_v2.h>

#include <mutex>
#include <vector>

#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/matrix/kernels.h"
#include "sheaf/core/matrix/policy.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {

#include "sheaf/core/map/formulas.inc"

namespace {

template <class V>
__device__ V Epilogue(Formula formula, V sum, V addend) {
  using enum Formula;
  return formula == AddAndRectify   ? Apply(Is<AddAndRectify>(), sum, addend)
         : formula == AddAndSigmoid ? Apply(Is<AddAndSigmoid>(), sum, addend)
         : formula == AddAndTanh    ? Apply(Is<AddAndTanh>(), sum, addend)
                                    : sum + addend;
}

/// Rounds a product in float to 16 bits, after its epilogue.
template <class T>
struct Narrow {
  __device__ void operator()(int64_t i) const {
    const int64_t column = i - i / columns * columns.divisor();
    out[i] = T(Epilogue(epilogue, sums[i], bias ? float(bias[column]) : 0.0F));
  }

  const float* sums;
  const T* bias;
  Divider columns;
  Formula epilogue;
  T* out;
};

/// Each result has 2^lane_bits lanes, which share the depth.
template <class T>
__global__ void __launch_bounds__(ProductPolicy::kSmallThreads)
    MultiplySmall(const __grid_constant__ ProductKernel kernel, int lane_bits, Divider by_cells) {
  using V = Widened<T>;
  const int rows = kernel.rows, columns = kernel.columns, depth = kernel.depth;
  const int lanes = 1 << lane_bits;
  const int rank = threadIdx.x & (lanes - 1);
  const int64_t cell = ThreadIndex() >> lane_bits;
  const int64_t number = cell / by_cells, matrix = Least(number, kernel.batch - 1);
  const unsigned place = cell - number * by_cells.divisor();
  const int row = place / columns, column = place % columns;
  const T* const a = static_cast<const T*>(kernel.a) + matrix * rows * depth +
                     (kernel.transpose_a ? row : row * depth);
  const T* const b = static_cast<const T*>(kernel.b) + matrix * depth * columns +
                     (kernel.transpose_b ? column * depth : column);
  const int a_step = kernel.transpose_a ? rows : 1, b_step = kernel.transpose_b ? 1 : columns;
  V sum = 0;
#pragma unroll 8
  for (int k = rank; k < depth; k += lanes) sum += V(a[k * a_step]) * V(b[k * b_step]);
  for (int gap = 1; gap < lanes; gap *= 2) sum += __shfl_xor_sync(kAllLanes, sum, gap);
  if (rank > 0 || number > matrix) return;
  T& out = static_cast<T*>(kernel.out)[cell];
  const V addend = kernel.accumulates ? V(out)
                   : kernel.bias      ? V(static_cast<const T*>(kernel.bias)[column])
                                      : 0;
  out = T(Epilogue(kernel.epilogue, sum, addend));
}

void CheckBlas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) Fail("MatrixMul", "cuBLAS: ", cublasGetStatusString(status));
}

/// A GPU's cuBLAS handle, which threads take turns at.
struct Blas {
  std::mutex mutex;
  cublasHandle_t handle = nullptr;
  bool is_on_own_stream = false;
  int64_t workspace_bytes =
      0;  ///< As much as cuBLAS gives itself, so that it picks the same kernels.
};

template <class T>
void Multiply(const Stream& stream, const ProductKernel& kernel) {
  const int64_t cells = kernel.batch * kernel.rows * kernel.columns;
  if (kernel.is_tiny() || (kernel.depth <= ProductPolicy::kSmallDepth &&
                           cells <= ProductPolicy::kSmallWork / kernel.depth)) {
    const int lane_bits =
        Least(BitsFor(CeilDiv(kernel.depth, ProductPolicy::kLaneDepth)), BitsFor(kWarp));
    return Queue(
        stream, MultiplySmall<T>, CeilDiv(cells << lane_bits, ProductPolicy::kSmallThreads),
        ProductPolicy::kSmallThreads, kernel, lane_bits, Divider(kernel.rows * kernel.columns));
  }
  static auto* const all = new std::vector<Blas>(CudaDeviceCount());
  Blas& blas = (*all)[stream.device().index()];
  const std::lock_guard lock(blas.mutex);
  if (blas.handle == nullptr) {
    const BesideCaptures allowed;
    int major = 0;
    Check(
        cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, stream.device().index()),
        "describing a GPU");
    blas.workspace_bytes = (major >= 9 ? 32 : 4) << 20;
    CheckBlas(cublasCreate(&blas.handle));
    CheckBlas(cublasSetMathMode(blas.handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }
  // Streams that shared a workspace would not always give the same bits.
  const bool is_own = ScopeOf(stream.device()) == nullptr;
  const Scratch<char> workspace(stream.device(), is_own ? 0 : blas.workspace_bytes);
  if (!std::exchange(blas.is_on_own_stream, is_own) || !is_own)
    CheckBlas(cublasSetStream(blas.handle, stream));
  if (!is_own) CheckBlas(cublasSetWorkspace(blas.handle, workspace.data(), blas.workspace_bytes));
  const Widened<T> one = 1;
  const Widened<T> beta = kernel.accumulates ? 1 : 0;
  constexpr cudaDataType kType = sizeof(T) == 8               ? CUDA_R_64F
                                 : sizeof(T) == 4             ? CUDA_R_32F
                                 : std::is_same_v<T, Float16> ? CUDA_R_16F
                                                              : CUDA_R_16BF;
  const cublasComputeType_t compute = sizeof(T) == 8                  ? CUBLAS_COMPUTE_64F
                                      : sizeof(T) == 4 && kernel.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                      : CUBLAS_COMPUTE_32F;
  // Before its epilogue, a product may not fit in 16 bits.
  const bool in_float = kIsHalf<T> && (kernel.bias || kernel.epilogue != Formula::Add);
  const Scratch<float> sums(stream.device(), in_float ? cells : 0);
  void* const out = in_float ? sums.data() : kernel.out;
  const cudaDataType out_type = in_float ? CUDA_R_32F : kType;
  // cuBLAS is column-major, so it is asked for the transpose: b' * a'.
  const auto [first, second] = std::pair(kernel.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                                         kernel.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
  const int64_t rows = kernel.rows, columns = kernel.columns, depth = kernel.depth;
  CheckBlas(kernel.batch == 1
                ? cublasGemmEx(blas.handle, first, second, columns, rows, depth, &one, kernel.b,
                               kType, kernel.b_stride(), kernel.a, kType, kernel.a_stride(), &beta,
                               out, out_type, columns, compute, CUBLAS_GEMM_DEFAULT)
                : cublasGemmStridedBatchedEx(blas.handle, first, second, columns, rows, depth, &one,
                                             kernel.b, kType, kernel.b_stride(), depth * columns,
                                             kernel.a, kType, kernel.a_stride(), rows * depth,
                                             &beta, out, out_type, columns, rows * columns,
                                             kernel.batch, compute, CUBLAS_GEMM_DEFAULT));
  if (!in_float) return kernel.Finish(stream.device(), kernel.bias);
  if constexpr (kIsHalf<T>) {
    Loop(stream, cells,
         Narrow<T>{sums.data(), static_cast<const T*>(kernel.bias), Divider(columns),
                   kernel.epilogue, static_cast<T*>(kernel.out)});
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const ProductKernel& kernel) {
  const cuda::Stream stream(device);
  VisitAmong<float, double, Float16, BFloat16>(
      kernel.dtype, [&]<class T>(T) { cuda::Multiply<T>(stream, kernel); });
}

}  // namespace sheaf::detail
