# The installed tree, but for the agents and helpers (src/) and the headers (include/). Nothing in it names its place.
set(share "${PROJECT_BINARY_DIR}/share")
install(FILES "${share}/warpsight.1" DESTINATION share/man/man1)
install(FILES "${share}/warpsight.bash" DESTINATION share/bash-completion/completions RENAME warpsight)
install(FILES "${share}/_warpsight" DESTINATION share/zsh/site-functions)
install(FILES "${share}/warpsight.fish" DESTINATION share/fish/vendor_completions.d)

install(FILES LICENSE NOTICE README.md DESTINATION share/doc/warpsight)
install(DIRECTORY docs DESTINATION share/doc/warpsight)
install(DIRECTORY skills DESTINATION share/warpsight)
install(FILES examples/neighbours.cu examples/neighbours.wsp DESTINATION share/doc/warpsight/examples)
set(WARPSIGHT_LICENCES "" CACHE PATH "A folder with the licences of the third-party code, to be installed")
if(WARPSIGHT_LICENCES)
  install(DIRECTORY "${WARPSIGHT_LICENCES}/" DESTINATION share/doc/warpsight/third-party)
endif()

if(WARPSIGHT_SHARED_LIBRARIES)
  # An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which on a cluster often holds other versions.
  set_target_properties(warpsight PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/warpsight")
  target_link_options(warpsight PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS warpsight RUNTIME_DEPENDENCY_SET libraries DESTINATION bin)
  install(RUNTIME_DEPENDENCY_SET libraries PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread))\\.so"
    LIBRARY DESTINATION lib/warpsight COMPONENT libraries)
else()
  install(TARGETS warpsight DESTINATION bin)
endif()

# What the scripts fetched because the machine lacks it goes along, so that the checkout can be deleted. It is
# NVIDIA's, so the packages leave this component out.
foreach(pattern bin/nvdisasm bin/ptxas lib/libcupti.so.1[0-9] lib/libnvperf_host.so lib/libnvperf_target.so)
  file(GLOB parts RELATIVE "${fetched_cuda}" "${fetched_cuda}/${pattern}")
  foreach(part IN LISTS parts)
    file(REAL_PATH "${fetched_cuda}/${part}" file)
    cmake_path(GET part PARENT_PATH folder)
    cmake_path(GET part FILENAME name)
    install(PROGRAMS "${file}" DESTINATION lib/warpsight/cuda/${folder} RENAME ${name} COMPONENT fetched_cuda)
  endforeach()
endforeach()
