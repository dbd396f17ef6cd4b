file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(readers ${sources})
list(FILTER readers INCLUDE REGEX "/read/[a-z0-9_]+\\.cpp$")
list(REMOVE_ITEM sources ${readers})

function(add_mil_library name)
  add_library(sheaf_${name} ${ARGN})
  add_library(Sheaf::${name} ALIAS sheaf_${name})
  set_target_properties(sheaf_${name} PROPERTIES
    EXPORT_NAME ${name}
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    INSTALL_RPATH "$ORIGIN"
    INSTALL_RPATH_USE_LINK_PATH ON)
  # The first two let plain loops be vectorised.
  target_compile_options(sheaf_${name} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-trapping-math;-fno-math-errno;-fno-semantic-interposition>"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-psabi>")
  compile_by_folder(sheaf_${name})
  optimise_outside_kernels(sheaf_${name} -O2 -ftree-vectorize)
endfunction()

add_mil_library(mil ${sources})
target_link_libraries(sheaf_mil PUBLIC sheaf
  PRIVATE hwy::hwy $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(sheaf_mil PRIVATE
  SHEAF_CUDA_BUILT=$<BOOL:${SHEAF_CUDA}> "$<$<COMPILE_LANGUAGE:CXX>:${SHEAF_HWY_TARGETS}>")
target_precompile_headers(sheaf_mil PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CURRENT_SOURCE_DIR}/base/precompiled.h>")
set_source_files_properties(data/cpu/examine.cpp model/cpu/normalise.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS "SHEAF_UNUSED_TARGETS=(${unused})")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Its bits are stored, so they must not depend on whether the processor can fuse two steps.
  set_property(SOURCE data/cpu/examine.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
endif()
if(SHEAF_CUDA)
  target_sources(sheaf_mil PRIVATE model/cuda/input.cu model/cuda/junction.cu
    model/cuda/normalise.cu)
  target_link_libraries(sheaf_mil PRIVATE CUDA::cudart_static)
endif()

if(NOT SHEAF_MIL_READ)
  return()
endif()
find_package(Csv REQUIRED)
find_package(ZLIB REQUIRED)
find_package(HDF5 COMPONENTS C)
find_package(Zip)
find_package(simdjson QUIET)
choose_sources(readers simdjson_FOUND json)
choose_sources(readers HDF5_FOUND hdf5)
choose_sources(readers Zip_FOUND torch_file)
add_mil_library(mil_read ${readers})
target_link_libraries(sheaf_mil_read PUBLIC sheaf_mil PRIVATE Csv::csv ZLIB::ZLIB)
if(HDF5_FOUND)
  # By their paths once installed, since a project could only find them with C enabled.
  target_link_libraries(sheaf_mil_read PRIVATE
    $<BUILD_INTERFACE:HDF5::HDF5> "$<INSTALL_INTERFACE:${HDF5_C_LIBRARIES}>")
endif()
if(Zip_FOUND)
  target_link_libraries(sheaf_mil_read PRIVATE Zip::zip)
endif()
if(simdjson_FOUND)
  target_link_libraries(sheaf_mil_read PRIVATE simdjson::simdjson)
  set_source_files_properties(read/json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  message(STATUS "Without libsimdjson-dev, sheaf-mil reads no JSON.")
endif()
