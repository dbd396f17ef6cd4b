# Finds NCCL as the target Sheaf::nccl: under SheafNccl_ROOT, in the system, or in the CUDA Toolkit.
find_library(SheafNccl_LIBRARY NAMES nccl libnccl.so.2 PATHS ${CUDAToolkit_LIBRARY_DIR})
find_path(SheafNccl_INCLUDE_DIR nccl.h PATHS ${CUDAToolkit_INCLUDE_DIRS})

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(SheafNccl
  REQUIRED_VARS SheafNccl_LIBRARY SheafNccl_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Without NCCL, ranks exchange only tensors on the CPU.")

if(SheafNccl_FOUND AND NOT TARGET Sheaf::nccl)
  add_library(Sheaf::nccl UNKNOWN IMPORTED)
  set_target_properties(Sheaf::nccl PROPERTIES
    IMPORTED_LOCATION "${SheafNccl_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${SheafNccl_INCLUDE_DIR}")
endif()
