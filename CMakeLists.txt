cmake_minimum_required(VERSION 3.18)
project(relix VERSION 0.1.0 LANGUAGES C)

option(RELIX_WERROR "Treat warnings as errors" OFF)
option(RELIX_SANITIZE "Build with ASan and UBSan" OFF)
option(RELIX_CUDA "Build the back end for NVIDIA GPUs" OFF)
option(RELIX_TESTS "Build the tests and benchmarks" ON)
option(RELIX_LIBRARY_ONLY "Build only librelix and the Python package, which need no MPI" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# What is installed keeps using the MPI and the libraries that it was built with, wherever they are.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(SKBUILD) # pip builds the wheel, whose package holds the command if there is an MPI to link it to
  set(CMAKE_INSTALL_BINDIR relix/bin)
  set(RELIX_CUDA OFF)
  find_package(MPI COMPONENTS C)
  if(NOT MPI_FOUND)
    set(RELIX_LIBRARY_ONLY ON)
  endif()
endif()
include(GNUInstallDirs)

# Replicas must agree to the bit on any processor, so only the kernels may fuse a*b+c.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wformat=2;-Wvla;-ffp-contract=off;-fno-math-errno>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wshadow;-Wstrict-prototypes;-Wmissing-prototypes>")
add_compile_definitions(_GNU_SOURCE RX_VERSION="${PROJECT_VERSION}")
include_directories("${PROJECT_SOURCE_DIR}")
if(RELIX_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>")
endif()
if(RELIX_SANITIZE)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1") # assertions stay on; reports need only the line numbers
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(OpenMP REQUIRED)

# relix_find(NAME HEADER [LIBRARY]) defines the target dep::NAME. CMAKE_PREFIX_PATH is searched first.
function(relix_find name header)
  add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name} REQUIRED)
  target_include_directories(dep::${name} INTERFACE "${${name}_INCLUDE_DIR}")
  if(ARGN)
    find_library(${name}_LIBRARY ${ARGN} REQUIRED)
    target_link_libraries(dep::${name} INTERFACE "${${name}_LIBRARY}")
  endif()
endfunction()

# relix_module(NAME) makes the library rx_NAME from the C files in and below the current folder.
function(relix_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(rx_${name} STATIC ${sources})
endfunction()

foreach(module base shards model trainer)
  add_subdirectory(${module})
endforeach()

if(RELIX_LIBRARY_ONLY)
  add_library(rx_comm INTERFACE) # reports use only parts of the trainer that never call it
else()
  add_subdirectory(comm)
  add_subdirectory(launch)
  install(TARGETS relix)
endif()

include(cmake/library.cmake)
include(cmake/python.cmake)
if(RELIX_CUDA AND NOT RELIX_LIBRARY_ONLY)
  include(cmake/cuda.cmake)
endif()

if(NOT SKBUILD)
  include(packaging/debian.cmake)
endif()

if(RELIX_TESTS AND NOT RELIX_LIBRARY_ONLY)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
