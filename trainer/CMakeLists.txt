relix_module(trainer)
target_link_libraries(rx_trainer PUBLIC rx_model rx_comm)
