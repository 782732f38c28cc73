file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/kernels/cpu/")
add_library(rx_model STATIC ${sources})
target_link_libraries(rx_model PUBLIC rx_shards)

# One body of CPU kernels, compiled for each instruction set. kernels/choose.c picks at run time.
file(GLOB kernels CONFIGURE_DEPENDS kernels/cpu/*.c)
set(fused ${kernels})
list(FILTER fused EXCLUDE REGEX "/update\\.c$")
set_source_files_properties(${fused} PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

function(relix_kernels isa)
  add_library(rx_kernels_${isa} OBJECT ${kernels})
  target_compile_definitions(rx_kernels_${isa} PRIVATE RX_ISA=${isa})
  target_compile_options(rx_kernels_${isa} PRIVATE ${ARGN})
  target_link_libraries(rx_kernels_${isa} PRIVATE rx_base)
  target_sources(rx_model PRIVATE $<TARGET_OBJECTS:rx_kernels_${isa}>)
endfunction()

relix_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  relix_kernels(avx2 -mavx2 -mfma)
  relix_kernels(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512)
endif()
