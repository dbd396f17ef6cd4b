# The library's own tests, which need none of sheaf-mil's dependencies.
cmake_minimum_required(VERSION 3.25)
project(SheafToolchain LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 9)
add_subdirectory(../.. sheaf)
find_package(GTest REQUIRED)
find_package(hwy REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS ../support/*.cpp ../table/*.cpp ../core/*.cpp ../range/*.cpp)
add_executable(tests ${sources})
target_include_directories(tests PRIVATE ..)
target_compile_definitions(tests PRIVATE ${SHEAF_HWY_TARGETS})
target_compile_options(tests PRIVATE -O1 -Wno-unused-result -Wno-unused-value)
target_link_libraries(tests PRIVATE Sheaf::sheaf GTest::gmock hwy::hwy)

add_executable(overlap overlap.cpp)
