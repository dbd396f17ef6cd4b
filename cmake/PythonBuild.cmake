# What a build of the Python package needs. pip shows only the end of a failed build, so all that is
# missing is named in one message. The program is in the package if its own libraries are there.
enable_language(C)
find_package(OpenMP QUIET COMPONENTS CXX)
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
find_package(HDF5 QUIET COMPONENTS C)

# Sets `missing` to the Debian packages that are lacking, of those given as NAME=PACKAGE.
macro(find_missing)
  set(missing)
  foreach(pair ${ARGN})
    string(REGEX MATCH "(.+)=(.+)" matched ${pair})
    set(name ${CMAKE_MATCH_1})
    set(debian ${CMAKE_MATCH_2})
    if(NOT DEFINED ${name}_FOUND)
      find_package(${name} QUIET)
    endif()
    if(NOT ${name}_FOUND)
      string(APPEND missing " ${debian}")
    endif()
  endforeach()
endmacro()

find_missing(Python=python3-dev SheafBlas=libopenblas-openmp-dev hwy=libhwy-dev
  nlohmann_json=nlohmann-json3-dev)
if(missing)
  message(FATAL_ERROR "Sheaf needs these packages of Debian or Ubuntu:\n  sudo apt install${missing}")
endif()
find_missing(CLI11=libcli11-dev Csv=libcsv-dev ZLIB=zlib1g-dev)
if(missing)
  message(NOTICE "The package will lack the program sheaf-mil, which needs:${missing}")
else()
  set(builds_program ON)
endif()
