# The programs of the release that is unpacked in RELEASE, against an installed Sheaf.
cmake_minimum_required(VERSION 3.25)
project(SheafReleased LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_FLAGS -O1)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 9)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
list(APPEND CMAKE_MODULE_PATH ${RELEASE}/cmake)
include(GNUInstallDirs)
find_package(Sheaf 0.1 REQUIRED)
find_package(GTest REQUIRED)
find_package(hwy REQUIRED)

if(TARGET Sheaf::distributed)
  set(SHEAF_MPI ON)
endif()
add_subdirectory(${RELEASE}/sample sample)

file(GLOB sources ${RELEASE}/test/examples/*.cpp ${RELEASE}/test/support/*.cpp)
file(GLOB pages ${RELEASE}/README.md ${RELEASE}/docs/*.md)
list(FILTER pages EXCLUDE REGEX "/distributed\\.md$")
add_custom_command(OUTPUT pages_test.cpp
  COMMAND awk -f ${RELEASE}/test/docs/extract.awk ${pages} > pages_test.cpp
  DEPENDS ${pages})
set_source_files_properties(pages_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(examples ${sources} pages_test.cpp)
target_include_directories(examples PRIVATE ${RELEASE}/test)
target_compile_options(examples PRIVATE -Wno-unused-result -Wno-unused-value)
target_link_libraries(examples PRIVATE Sheaf::sheaf GTest::gmock hwy::hwy)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/package)
add_subdirectory(${RELEASE}/test/package package)
