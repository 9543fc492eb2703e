add_cuda_program(suite
  SOURCES suite/main.cu suite/basics.cu suite/collective.cu suite/control_flow.cu suite/linear_algebra.cu
  HEADERS suite/suite.cuh
  FLAGS -lineinfo ${any_gpu})
add_cuda_program(reported
  SOURCES pairs/reported.cu pairs/reported_arithmetic.cu pairs/reported_memory.cu pairs/reported_sharing.cu
  HEADERS pairs/pairs.cuh
  FLAGS -lineinfo -arch=sm_90 -I${NVTX_INCLUDE_DIR})
add_cuda_program(many_launches SOURCES many_launches.cu FLAGS ${any_gpu})
add_cuda_program(many_kernels SOURCES many_kernels.cu FLAGS -lineinfo -arch=sm_90)

find_library(CUPTI_LIBRARY cupti HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib extras/CUPTI/lib64 REQUIRED)
foreach(peer sass_metrics kernel_records)
  add_library(${peer} MODULE ${peer}.cc)
  target_link_libraries(${peer} PRIVATE third_party::cuda_headers "${CUPTI_LIBRARY}")
  set_target_properties(${peer} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
endforeach()

add_executable(rewrite_libraries rewrite_libraries.cc)
target_link_libraries(rewrite_libraries PRIVATE warpsight_collect)
set_target_properties(rewrite_libraries PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")

add_executable(fit_model fit_model.cc)
target_link_libraries(fit_model PRIVATE warpsight_analysis)
set_target_properties(fit_model PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")

add_subdirectories()
