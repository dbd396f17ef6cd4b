# A user's project, built against an installed Sheaf.
cmake_minimum_required(VERSION 3.25)
project(SheafUser LANGUAGES CXX)

find_package(Sheaf REQUIRED)
add_executable(user main.cpp)
target_link_libraries(user PRIVATE Sheaf::sheaf)
