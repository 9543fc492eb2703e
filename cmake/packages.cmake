# CPack's tarball and .deb. Those of an ordinary build suit machines like this one; scripts/package makes ones for all.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME "warpsight-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "warpsight maintainers <maintainers@warpsight.example>" CACHE STRING "The .deb's Maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler that says why a GPU kernel is slow, and on which line")
set(CPACK_PACKAGE_DESCRIPTION [[
warpsight profiles CUDA and OpenCL programs as they are, with no rebuild and
no root. It gives true times and exact counts, ranks its advice by what a fix
is worth, and also inspects and compares binaries without a GPU.

It uses nvdisasm and CUPTI from a CUDA toolkit or from Python's packages.
"warpsight doctor" says what is missing.]])
set(CPACK_INSTALL_CMAKE_PROJECTS
  "${PROJECT_BINARY_DIR};warpsight;Unspecified;/" "${PROJECT_BINARY_DIR};warpsight;headers;/")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_WARPSIGHT_LIBRARIES "${PROJECT_BINARY_DIR};warpsight;libraries;/")
set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_LIST_DIR}/package_options.cmake")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "nvidia-cuda-toolkit, ocl-icd-libopencl1")
include(CPack)
