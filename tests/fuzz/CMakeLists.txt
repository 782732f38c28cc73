# The libFuzzer targets, as a project of their own because they need clang. run.py builds and runs them.
cmake_minimum_required(VERSION 3.18)
project(relix_fuzz LANGUAGES C)

get_filename_component(root "${PROJECT_SOURCE_DIR}/../.." ABSOLUTE)
set(RELIX_SANITIZE ON CACHE BOOL "")
set(RELIX_TESTS OFF CACHE BOOL "")
add_compile_options(-fsanitize=fuzzer-no-link)
add_subdirectory("${root}" relix EXCLUDE_FROM_ALL)

# With their loops unrolled and traced, the kernels would take minutes to compile. They keep the sanitizers.
get_property(kernels DIRECTORY "${root}/model" PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER kernels INCLUDE REGEX "^rx_kernels_")
foreach(target ${kernels})
  target_compile_options(${target} PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
endforeach()

foreach(name corpus vectors triples shards model checkpoint predict tokenizer)
  add_executable(fuzz_${name} ${name}.c fuzz.c)
  target_include_directories(fuzz_${name} PRIVATE "${root}")
  target_compile_definitions(fuzz_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(fuzz_${name} PRIVATE -O1 -g -Wall -Wextra -fsanitize=address,undefined)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
  target_link_libraries(fuzz_${name} PRIVATE rx_trainer dep::zstd)
endforeach()
