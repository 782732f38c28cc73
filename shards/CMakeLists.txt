relix_find(protobuf-c protobuf-c/protobuf-c.h protobuf-c)
relix_find(zstd zstd.h zstd)
relix_find(zlib zlib.h z)
relix_find(archive archive.h archive)
relix_find(unistring uniwbrk.h unistring)
relix_find(yajl yajl/yajl_parse.h yajl)
relix_find(csv csv.h csv)
relix_find(icu unicode/ubrk.h icuuc)
relix_find(serd-0 serd/serd.h serd-0)
find_program(PROTOC protoc REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED)

set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT "${generated}/instance.pb-c.c" "${generated}/instance.pb-c.h"
  COMMAND "${PROTOC}" "--plugin=protoc-gen-c=${PROTOC_GEN_C}" "--c_out=${generated}"
          -I "${CMAKE_CURRENT_SOURCE_DIR}" instance.proto
  DEPENDS instance.proto)

relix_module(shards)
target_sources(rx_shards PRIVATE "${generated}/instance.pb-c.c")
target_include_directories(rx_shards SYSTEM PRIVATE "${generated}")
target_link_libraries(rx_shards PUBLIC rx_base
                      PRIVATE dep::protobuf-c dep::zstd dep::archive dep::unistring dep::yajl dep::csv
                              dep::icu dep::zlib dep::serd-0)
