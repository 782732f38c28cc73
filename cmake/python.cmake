# The Python package. It calls its library through ctypes, so building it needs no Python.
#
# The wheel takes only that library from here. Otherwise the whole package is laid out in
# BUILD/python, and installed in LIBDIR/relix/python, where the relix command finds it.

file(GLOB sources CONFIGURE_DEPENDS python/*.c)
add_library(binding MODULE model/api/relix.c ${sources})
relix_seal(binding)
target_link_libraries(binding PRIVATE rx_trainer)
set_target_properties(binding PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/python/relix")

if(SKBUILD)
  install(TARGETS binding DESTINATION relix)
  return()
endif()

set(python_dir "${CMAKE_INSTALL_LIBDIR}/relix/python")
install(TARGETS binding DESTINATION "${python_dir}/relix")
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/python"
     python/*.py python/*.typed python/*.html python/*.css)
foreach(file ${files})
  get_filename_component(folder "${file}" DIRECTORY)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/python/${folder}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/${file}" "${PROJECT_BINARY_DIR}/python/${file}" SYMBOLIC)
  install(FILES "python/${file}" DESTINATION "${python_dir}/${folder}")
endforeach()

if(TARGET relix)
  add_dependencies(relix binding)
  file(RELATIVE_PATH from_command "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/relix/python")
  target_compile_definitions(relix PRIVATE RX_INSTALLED_PYTHON="${from_command}")
endif()
