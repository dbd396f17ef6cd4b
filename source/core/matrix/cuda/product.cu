#include <cublas_v2.h>

#include <mutex>
#include <vector>

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/matrix/kernels.h"

namespace sheaf::detail {
namespace cuda {
namespace {

void CheckBlas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) Fail("MatrixMul", "cuBLAS: ", cublasGetStatusString(status));
}

/// A GPU's cuBLAS handle, which threads take turns at, as they share the stream anyway.
struct Blas {
  std::mutex mutex;
  cublasHandle_t handle = nullptr;
};

template <class T>
struct RepeatBias {
  __device__ void operator()(int64_t i) const {
    out[i] = bias[i - i / columns * columns.divisor()];
  }
  T* out;
  const T* bias;
  Divider columns;
};

template <class T>
void Multiply(const Stream& stream, const ProductKernel& kernel) {
  T* const out = static_cast<T*>(kernel.out);
  if (kernel.bias) {
    Loop(stream, kernel.rows * kernel.columns,
         RepeatBias<T>{out, static_cast<const T*>(kernel.bias), Divider(kernel.columns)});
  }
  static auto* const all = new std::vector<Blas>(CudaDeviceCount());
  Blas& blas = (*all)[stream.device().index()];
  const std::lock_guard lock(blas.mutex);
  if (blas.handle == nullptr) {
    CheckBlas(cublasCreate(&blas.handle));
    CheckBlas(cublasSetStream(blas.handle, stream));
  }
  const T one = 1;
  const T beta = kernel.bias ? 1 : 0;
  constexpr cudaDataType kType = sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
  // cuBLAS is column-major, so it is asked for the transpose: b' * a'.
  CheckBlas(cublasGemmEx(blas.handle, kernel.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                         kernel.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, kernel.columns,
                         kernel.rows, kernel.depth, &one, kernel.b, kType, kernel.b_stride(),
                         kernel.a, kType, kernel.a_stride(), &beta, out, kType, kernel.columns,
                         sizeof(T) == 4 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F,
                         CUBLAS_GEMM_DEFAULT));
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const ProductKernel& kernel) {
  const cuda::Stream stream(device);
  VisitFloat(kernel.dtype, [&]<class T>(T) { cuda::Multiply<T>(stream, kernel); });
}

}  // namespace sheaf::detail
