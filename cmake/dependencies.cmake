# By default, third-party code is linked statically where an archive exists, so that a built tree runs on other machines.
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

function(import_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  if(NOT WARPSIGHT_SHARED_LIBRARIES)
    set(archive lib${name}.a)
  endif()
  find_library(${name}_LIBRARY NAMES ${archive} ${name} REQUIRED)
  add_library(third_party::${name} UNKNOWN IMPORTED)
  set_target_properties(third_party::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}"
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

import_library(z zlib.h)
import_library(lzma lzma.h)
import_library(bz2 bzlib.h)
import_library(zstd zstd.h)
import_library(lz4 lz4.h)
import_library(xxhash xxhash.h)
import_library(iberty libiberty/demangle.h)
import_library(sqlite3 sqlite3.h Threads::Threads ${CMAKE_DL_LIBS} m)
import_library(elf libelf.h third_party::z third_party::zstd)
import_library(dw elfutils/libdw.h third_party::elf third_party::lzma third_party::bz2)

# The agent needs CUDA's headers only: it finds the libraries when it runs. The user's toolkit comes first, then
# the parts that scripts/setup fetched.
set(fetched_cuda "${PROJECT_SOURCE_DIR}/.deps/cuda")
set(cuda_roots $ENV{CUDA_HOME} $ENV{CUDA_PATH})
find_program(NVCC nvcc HINTS ${cuda_roots} PATHS /usr/local/cuda "${fetched_cuda}" PATH_SUFFIXES bin)
if(NVCC)
  file(REAL_PATH "${NVCC}" real_nvcc)
  cmake_path(GET real_nvcc PARENT_PATH nvcc_folder)
  list(APPEND cuda_roots "${nvcc_folder}/..")
endif()
list(APPEND cuda_roots /usr/local/cuda "${fetched_cuda}")
set(cuda_include_folders include extras/CUPTI/include targets/x86_64-linux/include targets/sbsa-linux/include)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_include_folders} REQUIRED)
find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_include_folders} REQUIRED)
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_include_folders} REQUIRED)
add_library(third_party::cuda_headers INTERFACE IMPORTED)
target_include_directories(third_party::cuda_headers INTERFACE
  "${CUDA_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}" "${NVTX_INCLUDE_DIR}")
