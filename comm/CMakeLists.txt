find_package(MPI REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(rx_comm STATIC ${sources})
target_link_libraries(rx_comm PUBLIC rx_base PRIVATE MPI::MPI_C Threads::Threads ${CMAKE_DL_LIBS})
