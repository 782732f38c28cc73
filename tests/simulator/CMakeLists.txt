# The two plug-ins again, from the same source, for the simulator. Tests put this folder on
# LD_LIBRARY_PATH to use them.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})
add_compile_options(-ftls-model=initial-exec) # GCC 12's leak check crashes on the other kinds in a plug-in

add_library(simulator SHARED device.cpp runtime.cpp threads.cpp)
set_target_properties(simulator PROPERTIES CXX_VISIBILITY_PRESET default)
relix_find(openblas cblas.h openblas)
target_link_libraries(simulator PRIVATE dep::openblas)
set_source_files_properties(threads.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fcf-protection=none")

# A misaligned access traps, as on a GPU, and so does a row outside its matrix.
relix_plugin(simulated-cuda ${cuda_sources})
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++")
set_target_properties(relix-simulated-cuda PROPERTIES OUTPUT_NAME relix-cuda)
target_include_directories(relix-simulated-cuda BEFORE PRIVATE override)
target_compile_options(relix-simulated-cuda PRIVATE -O2 -UNDEBUG -fno-strict-aliasing -Wno-unknown-pragmas
                       -fsanitize=alignment -fsanitize-undefined-trap-on-error)
target_link_libraries(relix-simulated-cuda PRIVATE simulator)

if(TARGET relix-nccl)
  include_directories(SYSTEM "${nccl_INCLUDE_DIR}")
  target_sources(simulator PRIVATE nccl.cpp)
  relix_plugin(simulated-nccl "${PROJECT_SOURCE_DIR}/comm/nccl/nccl_plugin.c")
  set_target_properties(relix-simulated-nccl PROPERTIES OUTPUT_NAME relix-nccl)
  target_link_libraries(relix-simulated-nccl PRIVATE simulator)
endif()

# A skip here would mean that the simulator did not load, so it counts as a failure.
function(simulated_test name major)
  add_test(NAME ${name}_simulated_${major} COMMAND ${name} --gpu)
  set_tests_properties(${name}_simulated_${major} PROPERTIES ENVIRONMENT
                       "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR};SIMULATED_MAJOR=${major}")
endfunction()

simulated_test(test_kernels 8) # without clusters
simulated_test(test_kernels 9)
simulated_test(test_crf 9)
if(NOT RELIX_SANITIZE) # it would take minutes; tests/cli/test_gpu.py runs the same kernels
  simulated_test(test_networks 9)
endif()
