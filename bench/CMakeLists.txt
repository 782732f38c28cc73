add_executable(products products.c)
target_compile_options(products PRIVATE -ffp-contract=fast)
target_link_libraries(products PRIVATE rx_model)
