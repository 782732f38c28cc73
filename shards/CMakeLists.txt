add_library(rx_shards INTERFACE)
target_link_libraries(rx_shards INTERFACE rx_base)
