find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PNG)

# All but the start of the program, which the tests and the fuzzers have of their own.
file(GLOB sources CONFIGURE_DEPENDS mil/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
choose_sources(sources PNG_FOUND png)
add_library(sheaf_mil_commands STATIC ${sources})
compile_by_folder(sheaf_mil_commands)
optimise_outside_kernels(sheaf_mil_commands -Os)
target_include_directories(sheaf_mil_commands PUBLIC .)
target_link_libraries(sheaf_mil_commands PUBLIC Sheaf::mil_read nlohmann_json::nlohmann_json
  PRIVATE CLI11::CLI11 ZLIB::ZLIB $<TARGET_NAME_IF_EXISTS:PNG::PNG>)

add_executable(sheaf-mil mil/main.cpp)
target_link_libraries(sheaf-mil PRIVATE sheaf_mil_commands)
if(SHEAF_MPI)
  target_sources(sheaf-mil PRIVATE mil/launch/mpi.cpp)
  target_link_libraries(sheaf-mil PRIVATE Sheaf::distributed)
else()
  target_sources(sheaf-mil PRIVATE mil/launch/no_mpi.cpp)
endif()
set_target_properties(sheaf-mil PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}"
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sheaf-mil)
