# A user's project, built against an installed Sheaf or, given SHEAF_URL, against its sources.
cmake_minimum_required(VERSION 3.25)
project(SheafUser LANGUAGES CXX)

if(SHEAF_URL)
  include(FetchContent)
  FetchContent_Declare(Sheaf GIT_REPOSITORY ${SHEAF_URL} GIT_TAG ${SHEAF_TAG})
  FetchContent_MakeAvailable(Sheaf)
else()
  find_package(Sheaf 0.1 REQUIRED)
endif()
add_executable(user main.cpp)
target_link_libraries(user PRIVATE Sheaf::sheaf)
