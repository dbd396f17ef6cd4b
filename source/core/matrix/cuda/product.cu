// Products that are neither small nor split are cuBLAS's, and then one pass for the epilogue.
#include <cublas_v2.h>

#include <mutex>
#include <vector>

#include "sheaf/core/matrix/cuda/small.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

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

template <class T, class Out = T>
void Multiply(const Stream& stream, const ProductKernel& kernel) {
  const int64_t cells = kernel.batch * kernel.rows * kernel.columns;
  if (kernel.is_small()) {
    const SmallProduct product(kernel);
    return Queue(stream, MultiplySmall<T, Out>, product.blocks, ProductPolicy::kSmallThreads,
                 product);
  }
  static auto* const all = new std::vector<Blas>(CudaDeviceCount());
  Blas& blas = (*all)[stream.device().index()];
  const std::lock_guard lock(blas.mutex);
  if (blas.handle == nullptr) {
    const RelaxedCapture allowed;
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
  const bool in_float = kIsHalf<Out> && (kernel.bias || kernel.epilogue != Formula::Add);
  const Scratch<float> sums(stream.device(), in_float ? cells : 0);
  void* const out = in_float ? sums.data() : kernel.out;
  const cudaDataType out_type = in_float || sizeof(Out) == 4 ? CUDA_R_32F : kType;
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
  if constexpr (kIsHalf<Out>) {
    Loop(stream, cells,
         Narrow<T>{sums.data(), static_cast<const T*>(kernel.bias), Divider(columns),
                   kernel.epilogue, static_cast<T*>(kernel.out)});
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const ProductKernel& kernel) {
  if (IsSplit(device, kernel)) return MultiplySplit(device, kernel);
  if (kernel.row_sums != nullptr) Fail("MatrixMul", "cuBLAS cannot add up the rows of a factor");
  const cuda::Stream stream(device);
  if (kernel.factor_type != kernel.dtype) return cuda::Multiply<BFloat16, float>(stream, kernel);
  VisitAmong<float, double, Float16, BFloat16>(
      kernel.dtype, [&]<class T>(T) { cuda::Multiply<T>(stream, kernel); });
}

void RunOnCuda(Device device, const SmallGradientsKernel& kernel) {
  using namespace cuda;
  using enum Formula;
  SmallGradients job{kernel.grad, kernel.result};
  int64_t blocks = 0;
  for (int i = 0; i < kernel.count; ++i)
    blocks += (job.products[i] = SmallProduct(kernel.products[i])).blocks;
  const auto find = kernel.epilogue == AddAndRectify   ? FindSmallGradients<AddAndRectify>
                    : kernel.epilogue == AddAndSigmoid ? FindSmallGradients<AddAndSigmoid>
                    : kernel.epilogue == AddAndTanh    ? FindSmallGradients<AddAndTanh>
                                                       : FindSmallGradients<Add>;
  Queue(Stream(device), find, blocks, ProductPolicy::kSmallThreads, job);
}

}  // namespace sheaf::detail
