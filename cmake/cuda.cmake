# The back end for NVIDIA GPUs, and their exchange through NCCL. Each is a library of its own, which
# relix loads only for --device cuda.

# Machine code for Ampere and Hopper, and code that the driver compiles for later cards.
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "The GPUs to build for")
enable_language(CXX CUDA)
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

file(GLOB cuda_sources CONFIGURE_DEPENDS model/kernels/cuda/*.cu)
relix_plugin(cuda ${cuda_sources})
target_link_libraries(relix-cuda PRIVATE CUDA::cublas)
target_compile_options(relix-cuda PRIVATE --extended-lambda --ftz=true -Xcompiler=-Wall,-Wextra,-Wno-unknown-pragmas
                       $<$<BOOL:${RELIX_WERROR}>:--Werror=all-warnings -Xcompiler=-Werror>)
set_source_files_properties(model/kernels/cuda/update.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
# clang-tidy reads this source as the simulator compiles it, and only there do the sanitizers reach it.
set_target_properties(relix-cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ${RELIX_SANITIZE})
install(TARGETS relix-cuda DESTINATION "${plugin_dir}" OPTIONAL)

find_path(nccl_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(nccl_LIBRARY nccl HINTS "${CUDAToolkit_LIBRARY_DIR}")
if(nccl_INCLUDE_DIR AND nccl_LIBRARY)
  relix_plugin(nccl comm/nccl/nccl_plugin.c)
  target_include_directories(relix-nccl SYSTEM PRIVATE "${nccl_INCLUDE_DIR}" ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(relix-nccl PRIVATE "${nccl_LIBRARY}")
  install(TARGETS relix-nccl DESTINATION "${plugin_dir}")
else()
  message(WARNING "NCCL was not found, so GPUs will exchange through MPI")
endif()
