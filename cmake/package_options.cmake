# CPack reads this once for each kind of package. The tarball carries its libraries; the .deb depends on the system's.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/debian_layout.cmake")
else()
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${CPACK_WARPSIGHT_LIBRARIES})
endif()
