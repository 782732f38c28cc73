file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(relix ${sources})
target_link_libraries(relix PRIVATE rx_trainer)
set_target_properties(relix PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
