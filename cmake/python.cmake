# The Python package. It calls its library through ctypes, so building it needs no Python.
#
# The wheel takes that library and the command from here. Otherwise the whole package is laid out in
# BUILD/python, and installed in LIBDIR/relix/python, where the relix command finds it. The package
# in turn always finds the command as its own bin/relix.

file(GLOB sources CONFIGURE_DEPENDS python/*.c)
add_library(binding MODULE model/api/relix.c ${sources})
relix_seal(binding)
target_link_libraries(binding PRIVATE rx_trainer)
set_target_properties(binding PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/python/relix")

set(python_dir "${CMAKE_INSTALL_LIBDIR}/relix/python")
if(TARGET relix)
  add_dependencies(relix binding)
  file(RELATIVE_PATH from_command "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/relix/python")
  set_source_files_properties(launch/python.c TARGET_DIRECTORY relix
                              PROPERTIES COMPILE_DEFINITIONS RX_INSTALLED_PYTHON="${from_command}")
endif()

if(SKBUILD)
  install(TARGETS binding DESTINATION relix)
  if(TARGET relix)
    install(PROGRAMS packaging/relix DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  endif()
  return()
endif()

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
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/python/relix/bin" "${PROJECT_BINARY_DIR}/to-install")
  file(CREATE_LINK ../../../relix "${PROJECT_BINARY_DIR}/python/relix/bin/relix" SYMBOLIC)
  file(RELATIVE_PATH to_command "${CMAKE_INSTALL_FULL_LIBDIR}/relix/python/relix/bin" "${CMAKE_INSTALL_FULL_BINDIR}/relix")
  file(CREATE_LINK "${to_command}" "${PROJECT_BINARY_DIR}/to-install/relix" SYMBOLIC)
  install(FILES "${PROJECT_BINARY_DIR}/to-install/relix" DESTINATION "${python_dir}/relix/bin")
endif()
