find_package(SheafBlas REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy 1.0 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(SHEAF_CUDA)
  file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS *.cu)
  list(FILTER sources EXCLUDE REGEX "/no_cuda\\.cpp$")
endif()
foreach(list sources cuda_sources)
  list(FILTER ${list} EXCLUDE REGEX "/source/(distributed|mil)/[a-z0-9_/]+\\.c[pu]+$")
endforeach()
add_library(sheaf ${sources} ${cuda_sources})
add_library(Sheaf::sheaf ALIAS sheaf)
set_target_properties(sheaf PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  INSTALL_RPATH_USE_LINK_PATH ON)

target_precompile_headers(sheaf PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CURRENT_SOURCE_DIR}/precompiled.h>")
compile_by_folder(sheaf)

# This folder is <sheaf/...> in the build tree, as it is once installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/sheaf SYMBOLIC)
target_include_directories(sheaf PUBLIC
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(sheaf INTERFACE cxx_std_20)

# Highway builds each kernel for AVX2 or NEON, and once in plain C++ for other CPUs. Vectors of
# unknown size (SVE, RVV) cannot be members of a reducer's state. Other variants would add build time
# and no speed, most of all the emulated 128-bit vectors, for which single numbers stand in. The
# targets are named that are wanted, so that a later Highway adds none that is untested.
set(wanted "HWY_SCALAR|HWY_EMU128|HWY_AVX2|HWY_AVX3|HWY_NEON")
if(hwy_VERSION VERSION_GREATER_EQUAL 1.0.4)
  string(APPEND wanted "|HWY_NEON_WITHOUT_AES")
endif()
set(unused "~(${wanted})")
set(SHEAF_HWY_TARGETS "HWY_DISABLED_TARGETS=(${unused}|HWY_AVX3)" HWY_BROKEN_EMU128=1
  CACHE INTERNAL "")
set_source_files_properties(core/matrix/cpu/packed.cpp core/fused/cpu/columns.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
  "SHEAF_UNUSED_TARGETS=(${unused});SHEAF_OWN_PRODUCTS=$<NOT:$<BOOL:${SHEAF_BLAS_PRODUCTS}>>")
target_compile_definitions(sheaf PRIVATE
  SHEAF_CUDA_BUILT=$<BOOL:${SHEAF_CUDA}>
  SHEAF_VERSION="${PROJECT_VERSION}"
  "$<$<COMPILE_LANGUAGE:CXX>:${SHEAF_HWY_TARGETS}>")
target_compile_options(sheaf PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=fast;-fno-math-errno;-fno-semantic-interposition>"
  # Without this, GCC keeps a state of several vectors in memory.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=sra-max-scalarization-size-Ospeed=1024;-Wno-psabi>")
target_link_libraries(sheaf PRIVATE Sheaf::blas OpenMP::OpenMP_CXX hwy::hwy
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
if(SHEAF_CUDA)
  find_package(CUDAToolkit 12.0 REQUIRED)
  target_link_libraries(sheaf PRIVATE CUDA::cudart_static CUDA::cublas ${CMAKE_DL_LIBS})
  # Hopper's tensor cores have instructions that no other target of the compiler offers.
  set_source_files_properties(core/matrix/cuda/split.cu PROPERTIES COMPILE_OPTIONS
    "$<$<CUDA_COMPILER_ID:NVIDIA>:--generate-code=arch=compute_90a,code=sm_90a>")
endif()

set(targets sheaf)
set(main_headers sheaf.h operations.h)
if(SHEAF_MPI)
  add_subdirectory(distributed)
  list(APPEND targets sheaf_distributed)
  list(APPEND main_headers distributed.h)
endif()

if(SHEAF_MIL)
  add_subdirectory(mil)
  list(APPEND targets sheaf_mil)
  list(APPEND main_headers mil.h)
endif()
if(SHEAF_MIL_READ)
  list(APPEND targets sheaf_mil_read)
  list(APPEND main_headers mil_read.h)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${main_headers})
foreach(main ${main_headers})
  file(STRINGS ${main} includes REGEX "^#include")
  list(TRANSFORM includes REPLACE "^#include \"sheaf/(.*)\"$" "\\1")
  foreach(header ${main} ${includes})
    get_filename_component(folder ${header} DIRECTORY)
    install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sheaf/${folder})
  endforeach()
endforeach()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Sheaf)
configure_file(${PROJECT_SOURCE_DIR}/cmake/SheafConfig.cmake.in SheafConfig.cmake @ONLY)
write_basic_package_version_file(SheafConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS ${targets} EXPORT SheafTargets)
install(EXPORT SheafTargets NAMESPACE Sheaf:: DESTINATION ${package_folder})
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/SheafConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/SheafConfigVersion.cmake
  ${PROJECT_SOURCE_DIR}/cmake/FindCsv.cmake
  ${PROJECT_SOURCE_DIR}/cmake/FindSheafBlas.cmake
  ${PROJECT_SOURCE_DIR}/cmake/FindSheafNccl.cmake
  ${PROJECT_SOURCE_DIR}/cmake/FindZip.cmake
  DESTINATION ${package_folder})
