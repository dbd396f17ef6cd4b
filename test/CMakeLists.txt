find_package(GTest REQUIRED)
find_package(hwy REQUIRED)
# Tests call operations only to see them throw.
add_compile_options(-Wno-unused-result -Wno-unused-value)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/test/(package|interop|fuzz|distributed|toolchains)/")
# Makes pages_test.cpp of the C++ in some pages of the manual.
function(add_pages_test)
  set(extract ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/docs/extract.awk)
  add_custom_command(OUTPUT pages_test.cpp
    COMMAND awk -f ${extract} ${ARGN} > pages_test.cpp DEPENDS ${extract} ${ARGN})
  set_source_files_properties(pages_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md
  ${PROJECT_SOURCE_DIR}/docs/reference/*.md)
list(FILTER pages EXCLUDE REGEX "/distributed\\.md$")
add_pages_test(${pages})
add_executable(sheaf-test ${sources} pages_test.cpp)
target_include_directories(sheaf-test PRIVATE .)
target_compile_definitions(sheaf-test PRIVATE
  ${SHEAF_HWY_TARGETS} SHEAF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests are many and short, so compiling them takes longer than running them.
target_compile_options(sheaf-test PRIVATE -O1)
target_precompile_headers(sheaf-test PRIVATE <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(sheaf-test PRIVATE sheaf_mil_commands GTest::gmock hwy::hwy)
if(SHEAF_CUDA AND NOT BUILD_SHARED_LIBS)
  set_property(SOURCE limits/cuda_test.cpp limits/waits_test.cpp PROPERTY
    COMPILE_DEFINITIONS SHEAF_WRAPS_CUDA)
  foreach(call DeviceGetAttribute MemPoolCreate StreamSynchronize EventSynchronize
      DeviceSynchronize MemcpyAsync)
    target_link_options(sheaf-test PRIVATE LINKER:--wrap=cuda${call})
  endforeach()
  # A program with streams of its own must share the library's CUDA runtime.
  find_package(CUDAToolkit REQUIRED)
  set_property(SOURCE limits/streams_test.cpp PROPERTY COMPILE_DEFINITIONS SHEAF_HAS_CUDA_RUNTIME)
  target_link_libraries(sheaf-test PRIVATE CUDA::cudart_static)
endif()

add_executable(sheaf-interop interop/interop.cpp)
target_link_libraries(sheaf-interop PRIVATE Sheaf::sheaf)

add_subdirectory(fuzz)

# Most tests are too small for threads, so they run in shards. Set OMP_WAIT_POLICY=passive to run
# shards side by side, or their idle threads spin.
# Tests alternate between the devices, so the number of shards is odd.
foreach(shard RANGE 4)
  add_test(NAME unit${shard} COMMAND sheaf-test --gtest_brief=1)
  set_tests_properties(unit${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=5;GTEST_SHARD_INDEX=${shard}")
endforeach()

# Tests that run the programs as a user does.
function(add_program_test name path)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E env SHEAF_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    python3 -m pytest --quiet -rs ${CMAKE_CURRENT_SOURCE_DIR}/${path})
endfunction()

add_program_test(toolkit package/test_toolkit.py)
add_program_test(dropped package/test_dropped.py)
set_tests_properties(dropped PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})

# All that the tests run.
add_custom_target(sheaf-tested DEPENDS sheaf-test)
if(SHEAF_MPI)
  add_subdirectory(distributed)
endif()
if(SHEAF_SAMPLES)
  add_dependencies(sheaf-tested sheaf-mil sheaf-samples)
  add_program_test(command_line app)
  add_program_test(resume formats)
  add_program_test(samples sample)
  add_program_test(package package/test_install.py)
  set_tests_properties(package PROPERTIES
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS_RELEASE}")
endif()
