relix_find(cmocka cmocka.h cmocka)

# Each unit/test_NAME.c is one cmocka program. The other files in unit/ are shared by all.
file(GLOB programs CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB helpers CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM helpers ${programs})
add_library(rx_testing STATIC ${helpers})
target_link_libraries(rx_testing PUBLIC rx_trainer dep::cmocka)
target_compile_definitions(rx_testing PRIVATE RX_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

foreach(source ${programs})
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE rx_testing)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Lets tests/cli/test_tokenizers.py see the ids of word pieces.
add_executable(cut_words tools/cut_words.c)
target_link_libraries(cut_words PRIVATE rx_shards)

# The example is built here too, so that it gets the project's warnings and lint.
add_executable(example_predict ../examples/predict.c)
target_include_directories(example_predict PRIVATE ../model/api)
target_link_libraries(example_predict PRIVATE librelix)

# These run again with --gpu, and are skipped where there is none.
foreach(name test_kernels test_crf test_networks)
  add_test(NAME ${name}_on_gpu COMMAND ${name} --gpu)
  set_tests_properties(${name}_on_gpu PROPERTIES SKIP_RETURN_CODE 77)
  set_target_properties(${name} PROPERTIES BUILD_RPATH "${PROJECT_BINARY_DIR}")
endforeach()

if(RELIX_CUDA)
  add_subdirectory(simulator)
endif()
