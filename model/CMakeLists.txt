relix_module(model)
target_link_libraries(rx_model PUBLIC rx_shards)
