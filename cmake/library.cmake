# librelix, with its header and its pkg-config and CMake package files. None names the prefix, so
# `cmake --install --prefix` can choose it, and the installed tree can move.

# relix_seal(TARGET) makes a shared library export its own RELIX_API functions and nothing else.
function(relix_seal target)
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
  if(NOT RELIX_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

add_library(librelix SHARED model/api/relix.c model/api/documents.c)
relix_seal(librelix)
target_link_libraries(librelix PRIVATE rx_model)
set_target_properties(librelix PROPERTIES OUTPUT_NAME relix EXPORT_NAME relix PUBLIC_HEADER model/api/relix.h
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

if(SKBUILD)
  return()
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/relix")
install(TARGETS librelix EXPORT relix INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT relix NAMESPACE relix:: FILE relixConfig.cmake DESTINATION "${package_dir}")
include(CMakePackageConfigHelpers)
write_basic_package_version_file(relixConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/relixConfigVersion.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/relix.pc.in relix.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/relix.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
