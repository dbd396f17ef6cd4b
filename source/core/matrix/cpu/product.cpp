#include "sheaf/core/matrix/cpu/gemm.h"
#include "sheaf/core/matrix/cpu/tiny.h"

namespace sheaf::detail {

void RunOnCpu(const ProductKernel& kernel) {
  if (kernel.is_tiny()) {
    MultiplyTiny(kernel);
    return kernel.Finish(Device::Cpu(), nullptr);
  }
  // Threads take whole matrices, unless these are few and large.
  const int64_t cells = kernel.rows * kernel.columns;
  const bool is_small = cells <= ProductPolicy::kWholeWork / kernel.depth;
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    ParallelFor(
        kernel.batch,
        is_small ? kernel.batch * cells * kernel.depth / ProductPolicy::kWorkPerStep : 0,
        [&](int64_t i) {
          const T* const a = static_cast<const T*>(kernel.a) + i * kernel.rows * kernel.depth;
          const T* const b = static_cast<const T*>(kernel.b) + i * kernel.depth * kernel.columns;
          Multiply<T>({{kernel.rows, kernel.columns, kernel.depth},
                       {a, kernel.a_stride(), kernel.transpose_a},
                       {b, kernel.b_stride(), kernel.transpose_b},
                       static_cast<T*>(kernel.out) + i * cells,
                       kernel.columns,
                       kernel.accumulates,
                       1,
                       static_cast<const T*>(kernel.bias),
                       kernel.epilogue});
        });
  });
}

}  // namespace sheaf::detail
