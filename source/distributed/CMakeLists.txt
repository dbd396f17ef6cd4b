set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(sheaf_distributed ${sources})
add_library(Sheaf::distributed ALIAS sheaf_distributed)
set_target_properties(sheaf_distributed PROPERTIES
  EXPORT_NAME distributed
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  INSTALL_RPATH "$ORIGIN"
  INSTALL_RPATH_USE_LINK_PATH ON)
compile_by_folder(sheaf_distributed)
target_link_libraries(sheaf_distributed PUBLIC sheaf PRIVATE MPI::MPI_CXX)

if(SHEAF_CUDA)
  target_sources(sheaf_distributed PRIVATE cuda/identity.cu cuda/kernels.cu)
  target_link_libraries(sheaf_distributed PRIVATE CUDA::cudart_static)
  find_package(SheafNccl)
endif()
if(SheafNccl_FOUND)
  target_sources(sheaf_distributed PRIVATE cuda/nccl.cu)
  target_link_libraries(sheaf_distributed PRIVATE Sheaf::nccl)
endif()
set(SheafNccl_FOUND ${SheafNccl_FOUND} PARENT_SCOPE)
target_compile_definitions(sheaf_distributed PRIVATE
  SHEAF_CUDA_BUILT=$<BOOL:${SHEAF_CUDA}> SHEAF_NCCL_BUILT=$<BOOL:${SheafNccl_FOUND}>)
