# Each folder uses only those before it. docs/architecture.md says what each is for.
set(stages base ir target profile collect analysis formats cli)
file(GLOB_RECURSE everything CONFIGURE_DEPENDS *.cc *.h)
add_custom_command(OUTPUT direction.checked
  COMMAND "${CMAKE_COMMAND}" "-DSTAGES=${stages}" -P "${PROJECT_SOURCE_DIR}/cmake/check_direction.cmake"
  COMMAND "${CMAKE_COMMAND}" -E touch "${CMAKE_CURRENT_BINARY_DIR}/direction.checked"
  DEPENDS ${everything} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
add_custom_target(direction DEPENDS direction.checked)

add_library(warpsight_wire INTERFACE)
target_include_directories(warpsight_wire INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")

# The program finds these at ../lib/warpsight, in the build tree as in an installed one.
set(own_libraries "${PROJECT_BINARY_DIR}/lib/warpsight")
file(GLOB common_sources CONFIGURE_DEPENDS collect/agent/common/*.cc)
add_library(warpsight_window STATIC ${common_sources})
set_target_properties(warpsight_window PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(warpsight_window PUBLIC warpsight_wire)
# Otherwise no function of a shared library is inlined, and the agents' run at every launch.
target_compile_options(warpsight_window PUBLIC -fno-semantic-interposition)
file(GLOB agent_sources CONFIGURE_DEPENDS collect/agent/cuda/*.cc)
list(FILTER agent_sources EXCLUDE REGEX "/gpu_check\\.cc$")
add_library(warpsight_cuda_agent MODULE ${agent_sources})
target_link_libraries(warpsight_cuda_agent PRIVATE warpsight_window)
set(check_sources gpu_check.cc counter_claim.cc cuda_api.cc metrics.cc)
list(TRANSFORM check_sources PREPEND collect/agent/cuda/)
add_executable(gpu_check ${check_sources})
foreach(target warpsight_cuda_agent gpu_check)
  target_link_libraries(${target} PRIVATE warpsight_wire third_party::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${own_libraries}" RUNTIME_OUTPUT_DIRECTORY "${own_libraries}")
endforeach()
# Only its entry points are exported, so that the agent's C++ runtime never meets the program's. It is never unloaded, since
# its thread and its exit handler outlive the driver's interest in it.
target_link_options(warpsight_cuda_agent PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/collect/agent/cuda/exports.map" LINKER:-z,nodelete LINKER:-z,defs)
if(EXISTS "${fetched_cuda}")
  file(MAKE_DIRECTORY "${own_libraries}")
  file(CREATE_LINK "${fetched_cuda}" "${own_libraries}/cuda" SYMBOLIC)
endif()

find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h)
if(OPENCL_INCLUDE_DIR)
  file(GLOB layer_sources CONFIGURE_DEPENDS collect/agent/opencl/*.cc)
  list(FILTER layer_sources EXCLUDE REGEX "/(driver|opencl_build)\\.cc$")
  add_library(warpsight_opencl_driver STATIC collect/agent/opencl/driver.cc)
  set_target_properties(warpsight_opencl_driver PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(warpsight_opencl_driver SYSTEM PUBLIC "${OPENCL_INCLUDE_DIR}")
  target_link_libraries(warpsight_opencl_driver PUBLIC warpsight_wire Threads::Threads ${CMAKE_DL_LIBS})
  add_executable(opencl_build collect/agent/opencl/opencl_build.cc)
  target_link_libraries(opencl_build PRIVATE warpsight_opencl_driver)
  add_library(warpsight_opencl_layer MODULE ${layer_sources})
  target_link_libraries(warpsight_opencl_layer PRIVATE warpsight_window warpsight_opencl_driver)
  target_link_options(warpsight_opencl_layer PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/collect/agent/opencl/exports.map" LINKER:-z,nodelete LINKER:-z,defs)
  set_target_properties(warpsight_opencl_layer opencl_build PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${own_libraries}" RUNTIME_OUTPUT_DIRECTORY "${own_libraries}")
  add_dependencies(gpu_check warpsight_opencl_layer opencl_build)
  install(TARGETS warpsight_opencl_layer opencl_build DESTINATION lib/warpsight)
else()
  message(WARNING "The OpenCL headers were not found, so this build will not profile OpenCL programs")
endif()

# The built-in tools are given only the public headers, as a user's tool is, so nothing else here can be included.
set(tool_sources counts/tool counts/conservation memory/tool memory/estimate memory/traffic warps/tool)
list(TRANSFORM tool_sources REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/collect/measure/\\0.cc")
add_library(warpsight_builtin STATIC ${tool_sources})
target_link_libraries(warpsight_builtin PUBLIC warpsight::headers)
set_target_properties(warpsight_builtin PROPERTIES POSITION_INDEPENDENT_CODE ON)

function(add_stage name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/src/collect/agent/|/xe_decode\\.cc$")
  list(REMOVE_ITEM sources ${tool_sources})
  add_library(warpsight_${name} STATIC ${sources})
  target_link_libraries(warpsight_${name} PUBLIC ${ARGN})
  # A unity build has one unit for each of these, and one for the rest of each stage.
  set_target_properties(warpsight_${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    string(REGEX MATCH "/${name}/(.*/)?(sass|rewrite|load|session|facts|rules|program|compare|gpuscout|instcount|spirv|intel)/" found "${source}")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${name}_${CMAKE_MATCH_2}")
  endforeach()
endfunction()

add_stage(base fmt::fmt-header-only third_party::zstd third_party::lz4 third_party::xxhash Threads::Threads)
target_include_directories(warpsight_base PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(warpsight_base PUBLIC WARPSIGHT_VERSION="${PROJECT_VERSION}")
add_stage(ir warpsight_base)

add_stage(target warpsight_ir third_party::dw third_party::iberty nlohmann_json::nlohmann_json)
find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.core.grammar.json REQUIRED)
target_include_directories(warpsight_target SYSTEM PUBLIC "${SPIRV_INCLUDE_DIR}")
target_compile_definitions(warpsight_target PRIVATE SPIRV_GRAMMAR_FOLDER="${SPIRV_INCLUDE_DIR}/spirv/unified1")
add_executable(xe_decode target/intel/xe_decode.cc)
target_link_libraries(xe_decode PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(xe_decode PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${own_libraries}")
install(TARGETS xe_decode DESTINATION lib/warpsight)

add_stage(profile warpsight_target third_party::sqlite3)
add_stage(collect warpsight_profile warpsight_builtin ${CMAKE_DL_LIBS})

add_stage(analysis warpsight_collect)
file(GLOB rules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/analysis/rules" analysis/rules/*.cc)
list(TRANSFORM rules REPLACE "(.+)\\.cc" "RULE(\\1)\n")
list(JOIN rules "" rules)
file(CONFIGURE OUTPUT generated/rule_list.def CONTENT "${rules}")
target_include_directories(warpsight_analysis PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/generated")

add_stage(formats warpsight_analysis warpsight_page third_party::z)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(warpsight ${cli_sources})
target_link_libraries(warpsight PRIVATE warpsight_formats CLI11::CLI11)
set_target_properties(warpsight PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(warpsight direction warpsight_cuda_agent gpu_check xe_decode)

# The program writes its own man page and completions.
set(share "${PROJECT_BINARY_DIR}/share")
file(MAKE_DIRECTORY "${share}")
add_custom_command(TARGET warpsight POST_BUILD
  COMMAND warpsight help --man -o warpsight.1
  COMMAND warpsight completion bash -o warpsight.bash
  COMMAND warpsight completion fish -o warpsight.fish
  COMMAND warpsight completion zsh -o _warpsight
  WORKING_DIRECTORY "${share}")

install(TARGETS warpsight_cuda_agent gpu_check DESTINATION lib/warpsight)
