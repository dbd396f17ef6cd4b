# A project of its own, which uses an installed Sheaf:
#   cmake -S sample/mil_library -B build/mil_library -DCMAKE_PREFIX_PATH=~/sheaf
cmake_minimum_required(VERSION 3.25)
project(MilLibrary LANGUAGES CXX)

find_package(Sheaf 0.2 REQUIRED)
find_package(Threads REQUIRED)

add_executable(cross_validate cross_validate.cpp)
target_link_libraries(cross_validate PRIVATE Sheaf::mil)

add_executable(serve serve.cpp)
target_link_libraries(serve PRIVATE Sheaf::mil Threads::Threads)

add_executable(from_file from_file.cpp)
target_link_libraries(from_file PRIVATE Sheaf::mil_read)
