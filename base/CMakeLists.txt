relix_find(json-c json-c/json.h json-c)
relix_find(xxhash xxhash.h xxhash)
relix_find(random123 Random123/philox.h)

relix_module(base)
target_link_libraries(rx_base PUBLIC dep::json-c dep::xxhash dep::random123 OpenMP::OpenMP_C m
                      PRIVATE ${CMAKE_DL_LIBS})
