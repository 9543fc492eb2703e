# Programs for the tests under cli/ and gpu/, which pytest runs.
add_cuda_program(ways_to_launch SOURCES gpu/programs/ways_to_launch.cu HEADERS gpu/programs/numbers.cuh
  FLAGS ${any_gpu} -I${NVTX_INCLUDE_DIR})
add_cuda_program(graphs SOURCES gpu/programs/graphs.cu HEADERS gpu/programs/numbers.cuh FLAGS ${any_gpu})
add_cuda_program(spreads SOURCES gpu/programs/spreads.cu HEADERS gpu/programs/numbers.cuh FLAGS -lineinfo ${any_gpu})
add_cuda_program(speedups SOURCES gpu/programs/speedups.cu FLAGS ${any_gpu})
add_cuda_program(access_patterns SOURCES gpu/programs/access_patterns.cu FLAGS ${any_gpu})
set(shapes SOURCES gpu/programs/shapes_of_code.cu FLAGS -Xptxas -suppress-stack-size-warning)
add_cuda_program(shapes_of_code ${shapes} -lineinfo ${any_gpu})
add_cuda_program(shapes_of_code_jit ${shapes})
add_cuda_program(shapes_of_code_debug ${shapes} -G ${any_gpu})
add_cuda_program(shapes_of_code_separate ${shapes} -rdc=true -arch=sm_90 -Xnvlink -suppress-stack-size-warning)
foreach(arch sm_75 sm_80 sm_90 sm_120)
  add_cuda_program(shapes_of_code.${arch}.cubin ${shapes} -cubin -lineinfo -arch=${arch})
endforeach()
add_cuda_program(late_results SOURCES gpu/programs/late_results.cu FLAGS ${any_gpu})
foreach(arch sm_75 sm_90 sm_120)
  add_cuda_program(late_results.${arch}.cubin SOURCES gpu/programs/late_results.cu FLAGS -cubin -arch=${arch})
  add_cuda_program(faults.${arch}.cubin SOURCES unit/rewrite/faults.cu FLAGS -cubin -arch=${arch})
  add_cuda_program(steering.${arch}.cubin SOURCES unit/rewrite/steering.cu FLAGS -cubin -arch=${arch})
endforeach()
add_cuda_program(tensor_memory.sm_100a.cubin SOURCES unit/sass/tensor_memory.cu FLAGS -cubin -arch=sm_100a)
add_cuda_program(unlike_launches SOURCES gpu/programs/unlike_launches.cu HEADERS gpu/programs/numbers.cuh
  FLAGS -lineinfo ${any_gpu})
add_cuda_program(indirect_traffic SOURCES gpu/programs/indirect_traffic.cu HEADERS gpu/programs/numbers.cuh
  FLAGS -lineinfo -gencode arch=compute_90a,code=sm_90a -gencode arch=compute_90,code=compute_90)
add_cuda_program(launch_from_gpu SOURCES gpu/programs/launch_from_gpu.cu HEADERS gpu/programs/numbers.cuh
  FLAGS -rdc=true -arch=sm_90)

add_executable(replay_agent cli/replay_agent.cc)
target_link_libraries(replay_agent PRIVATE warpsight_base warpsight_wire)
set_target_properties(replay_agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")

if(OPENCL_INCLUDE_DIR)
  add_library(opencl_spy MODULE opencl/spy.cc)
  target_include_directories(opencl_spy SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
  set_target_properties(opencl_spy PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
endif()

find_package(GTest REQUIRED)
import_library(rapidcheck rapidcheck.h)
find_path(RAPIDCHECK_GTEST_INCLUDE_DIR rapidcheck/gtest.h REQUIRED)
find_program(NVDISASM nvdisasm HINTS ${cuda_roots} PATH_SUFFIXES bin REQUIRED)
find_path(CUDA_LIBRARY_FOLDER libcublasLt.so HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_include_directories(unit_tests PRIVATE . ../include "${RAPIDCHECK_GTEST_INCLUDE_DIR}")
target_compile_options(unit_tests PRIVATE -O1)
target_compile_definitions(unit_tests PRIVATE
  PROGRAMS_FOLDER="${PROJECT_BINARY_DIR}/programs" CACHE_FOLDER="${PROJECT_BINARY_DIR}/test-cache"
  FIXTURES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/fixtures" NVDISASM_PROGRAM="${NVDISASM}"
  CUDA_LIBRARY_FOLDER="${CUDA_LIBRARY_FOLDER}")
target_link_libraries(unit_tests PRIVATE
  warpsight_formats warpsight_window third_party::cuda_headers third_party::rapidcheck GTest::gtest_main)

add_subdirectories()
