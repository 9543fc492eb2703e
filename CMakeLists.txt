cmake_minimum_required(VERSION 3.22)
project(warpsight VERSION 0.1.0 LANGUAGES CXX)

option(WARPSIGHT_TESTS "Build the tests and benchmarks, which need nvcc" OFF)
option(WARPSIGHT_UNITY "Compile folders as units: a third of the time from scratch, unless local names clash" OFF)
option(WARPSIGHT_SHARED_LIBRARIES "Link third-party libraries dynamically, and install them too" OFF)
option(WARPSIGHT_WARNINGS_ARE_ERRORS "Fail on a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD ${WARPSIGHT_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)
endif()

# Aggregates here are often given only their leading members. GCC takes empty optionals for uninitialized, and loses
# track of a vector's own pointer.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-free-nonheap-object>"
  -ffunction-sections -fdata-sections)
if(WARPSIGHT_WARNINGS_ARE_ERRORS)
  add_compile_options(-Werror)
endif()
add_link_options(-Wl,--gc-sections -static-libstdc++ -static-libgcc)

include(cmake/dependencies.cmake)
include(cmake/cuda_program.cmake)
add_subdirectory(web)
add_subdirectory(src)
# Adds each folder under the current one that builds something.
macro(add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory("${folder}")
  endforeach()
endmacro()
add_subdirectory(include)
add_subdirectory(python)
add_subdirectory(examples)
if(WARPSIGHT_TESTS)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
include(cmake/packages.cmake)
