#pragma once

/// Marks a function that is compiled for the CPU and for the GPU.
#ifdef __CUDACC__
#define SHEAF_SHARED __host__ __device__ __forceinline__
#else
#define SHEAF_SHARED inline
#endif
