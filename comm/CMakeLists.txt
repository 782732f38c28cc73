find_package(MPI REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

relix_module(comm)
target_link_libraries(rx_comm PUBLIC rx_base PRIVATE MPI::MPI_C Threads::Threads)
