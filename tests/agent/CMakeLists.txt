# The agent under sanitizers, a stand-in for the driver and CUPTI that loads it, and programs for that.
set(folder "${PROJECT_BINARY_DIR}/programs/stand_in")
add_custom_target(stand_in)
# It asks of a real GPU what the scenarios do of the stand-in.
add_cuda_program(demanding SOURCES ../gpu/programs/demanding.cu FLAGS ${any_gpu})
foreach(kind dense gathering polling)
  foreach(stride 1 3)
    add_cuda_program(stand_in_${kind}_${stride}.cubin
      SOURCES kernels.cu FLAGS -cubin -lineinfo -arch=sm_90 -DKIND=${kind} -DSTRIDE=${stride})
    add_dependencies(stand_in program_stand_in_${kind}_${stride}.cubin)
  endforeach()
endforeach()

file(STRINGS "${CUPTI_INCLUDE_DIR}/cupti_driver_cbid.h" calls REGEX "CUPTI_DRIVER_TRACE_CBID_cu")
list(TRANSFORM calls REPLACE " *CUPTI_DRIVER_TRACE_CBID_([A-Za-z0-9_]+) *= *([0-9]+).*" "{\\2, \"\\1\"},")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT call_names.inc CONTENT "${calls}\n")

file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.cc)
add_library(stand_in_driver SHARED ${stand_in_sources})
target_include_directories(stand_in_driver PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(stand_in_driver PUBLIC third_party::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(stand_in_driver PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/stand_in/exports.map")
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${folder}")

add_library(scenarios OBJECT scenarios.cc full_gpu.cc counting.cc)
target_link_libraries(scenarios PUBLIC stand_in_driver)
target_compile_definitions(scenarios PRIVATE PROGRAMS_FOLDER="${PROJECT_BINARY_DIR}/programs")
# The stand-in tells the program's calls from the agent's by where they return to, so none may be a jump.
foreach(target stand_in_driver scenarios)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS 
  "${PROJECT_SOURCE_DIR}/src/collect/agent/common/*.cc" "${PROJECT_SOURCE_DIR}/src/collect/agent/cuda/*.cc")
list(FILTER agent_sources EXCLUDE REGEX "/gpu_check\\.cc$")
foreach(sanitizer address thread)
  add_library(agent_${sanitizer} MODULE ${agent_sources})
  target_link_libraries(agent_${sanitizer} PRIVATE
    warpsight_wire third_party::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(agent_${sanitizer} PRIVATE -O0 -g1 -fsanitize=${sanitizer} -D_GLIBCXX_ASSERTIONS)
  target_link_options(agent_${sanitizer} PRIVATE -fsanitize=${sanitizer}
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/collect/agent/cuda/exports.map" LINKER:-z,nodelete)
  add_executable(scenarios_${sanitizer})
  target_link_libraries(scenarios_${sanitizer} PRIVATE scenarios)
  # A real driver on LD_LIBRARY_PATH must not come first.
  target_link_options(scenarios_${sanitizer} PRIVATE -fsanitize=${sanitizer} LINKER:--disable-new-dtags)
  # The linter has seen the agent already.
  set_target_properties(agent_${sanitizer} scenarios_${sanitizer} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${folder}" RUNTIME_OUTPUT_DIRECTORY "${folder}" EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(stand_in agent_${sanitizer} scenarios_${sanitizer})
endforeach()
