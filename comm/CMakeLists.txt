add_library(rx_comm INTERFACE)
target_link_libraries(rx_comm INTERFACE rx_base)
