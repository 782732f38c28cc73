# The back end for NVIDIA GPUs, and their exchange through NCCL. Each is a library of its own, which
# relix loads only for --device cuda.

# Machine code for Ampere, Hopper and, if nvcc knows it, Blackwell. The driver compiles Hopper's PTX
# for any other card.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(usual_cards ON)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
enable_language(CXX CUDA)
if(usual_cards AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
endif()
find_package(CUDAToolkit 12.0 REQUIRED)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

set(plugin_dir "${CMAKE_INSTALL_LIBDIR}/relix")
file(RELATIVE_PATH from_command "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/relix")
set_target_properties(relix librelix binding PROPERTIES BUILD_RPATH "${PROJECT_BINARY_DIR}")
set_property(TARGET relix APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${from_command}")
set_property(TARGET librelix APPEND PROPERTY INSTALL_RPATH "$ORIGIN/relix")
set_property(TARGET binding APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../..")

# relix_plugin(NAME SOURCES...) makes librelix-NAME.so. Of rx_base it takes the code, not the flags.
function(relix_plugin name)
  add_library(relix-${name} MODULE ${ARGN})
  target_link_libraries(relix-${name} PRIVATE $<TARGET_FILE:rx_base> dep::json-c dep::xxhash dep::random123)
  add_dependencies(relix-${name} rx_base)
  relix_seal(relix-${name})
endfunction()

# Makes a plug-in find the library that it was built with, also outside the loader's path. CMake
# would leave the toolkit's folder out, as one that the loader searches by itself.
function(relix_link_vendor target library)
  get_filename_component(folder "${library}" DIRECTORY)
  target_link_libraries(${target} PRIVATE "${library}")
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "${folder}" ${CMAKE_BUILD_RPATH})
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endfunction()

file(GLOB cuda_sources CONFIGURE_DEPENDS model/kernels/cuda/*.cu)
# nvcc spends most of its time on the headers, once for each file and card, so it gets one file.
# The update stays apart for its flag.
set(update_source "${PROJECT_SOURCE_DIR}/model/kernels/cuda/update.cu")
set(includes ${cuda_sources})
list(REMOVE_ITEM includes "${update_source}")
list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" includes ${includes})
file(CONFIGURE OUTPUT kernels.cu CONTENT "${includes}" @ONLY)
relix_plugin(cuda "${PROJECT_BINARY_DIR}/kernels.cu" "${update_source}")
relix_link_vendor(relix-cuda "${CUDA_cublas_LIBRARY}")
target_compile_options(relix-cuda PRIVATE --extended-lambda --ftz=true --threads=0
                       -Xcompiler=-Wall,-Wextra,-Wno-unknown-pragmas
                       $<$<BOOL:${RELIX_WERROR}>:--Werror=all-warnings -Xcompiler=-Werror>)
set_source_files_properties("${update_source}" PROPERTIES COMPILE_OPTIONS --fmad=false)
# clang-tidy reads this source as the simulator compiles it, and only there do the sanitizers reach it.
set_target_properties(relix-cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ${RELIX_SANITIZE})
install(TARGETS relix-cuda DESTINATION "${plugin_dir}" COMPONENT cuda OPTIONAL)

find_path(nccl_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(nccl_LIBRARY nccl HINTS "${CUDAToolkit_LIBRARY_DIR}")
if(nccl_INCLUDE_DIR AND nccl_LIBRARY)
  relix_plugin(nccl comm/nccl/nccl_plugin.c)
  target_include_directories(relix-nccl SYSTEM PRIVATE "${nccl_INCLUDE_DIR}" ${CUDAToolkit_INCLUDE_DIRS})
  relix_link_vendor(relix-nccl "${nccl_LIBRARY}")
  install(TARGETS relix-nccl DESTINATION "${plugin_dir}" COMPONENT cuda)
else()
  message(WARNING "NCCL was not found, so GPUs will exchange through MPI")
endif()
