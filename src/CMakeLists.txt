# Each folder is one target, and uses only folders above it here. docs/architecture.md says what each is for.
add_library(warpsight_wire INTERFACE)
target_include_directories(warpsight_wire INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")

# The program finds these at ../lib/warpsight, in the build tree as in an installed one.
set(own_libraries "${PROJECT_BINARY_DIR}/lib/warpsight")
add_library(warpsight_window STATIC agent/link.cc agent/ranges.cc agent/schedule.cc agent/window.cc)
set_target_properties(warpsight_window PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(warpsight_window PUBLIC warpsight_wire)
file(GLOB agent_sources CONFIGURE_DEPENDS agent/*.cc)
list(FILTER agent_sources EXCLUDE REGEX "/(link|ranges|schedule|window|gpu_check)\\.cc$")
add_library(warpsight_cuda_agent MODULE ${agent_sources})
target_link_libraries(warpsight_cuda_agent PRIVATE warpsight_window)
add_executable(gpu_check agent/gpu_check.cc agent/counter_claim.cc agent/cuda_api.cc agent/metrics.cc)
foreach(target warpsight_cuda_agent gpu_check)
  target_link_libraries(${target} PRIVATE warpsight_wire third_party::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${own_libraries}" RUNTIME_OUTPUT_DIRECTORY "${own_libraries}")
endforeach()
# Only its entry points are exported, so that the agent's C++ runtime never meets the program's. It is never unloaded, since
# its thread and its exit handler outlive the driver's interest in it.
target_link_options(warpsight_cuda_agent PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/agent/exports.map" LINKER:-z,nodelete LINKER:-z,defs)
if(EXISTS "${fetched_cuda}")
  file(MAKE_DIRECTORY "${own_libraries}")
  file(CREATE_LINK "${fetched_cuda}" "${own_libraries}/cuda" SYMBOLIC)
endif()

find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h)
if(OPENCL_INCLUDE_DIR)
  file(GLOB layer_sources CONFIGURE_DEPENDS opencl_agent/*.cc)
  list(FILTER layer_sources EXCLUDE REGEX "/(driver|opencl_build)\\.cc$")
  add_library(warpsight_opencl_driver STATIC opencl_agent/driver.cc)
  set_target_properties(warpsight_opencl_driver PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(warpsight_opencl_driver SYSTEM PUBLIC "${OPENCL_INCLUDE_DIR}")
  target_link_libraries(warpsight_opencl_driver PUBLIC warpsight_wire Threads::Threads ${CMAKE_DL_LIBS})
  add_executable(opencl_build opencl_agent/opencl_build.cc)
  target_link_libraries(opencl_build PRIVATE warpsight_opencl_driver)
  add_library(warpsight_opencl_layer MODULE ${layer_sources})
  target_link_libraries(warpsight_opencl_layer PRIVATE warpsight_window warpsight_opencl_driver)
  target_link_options(warpsight_opencl_layer PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/opencl_agent/exports.map" LINKER:-z,nodelete LINKER:-z,defs)
  set_target_properties(warpsight_opencl_layer opencl_build PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${own_libraries}" RUNTIME_OUTPUT_DIRECTORY "${own_libraries}")
  add_dependencies(gpu_check warpsight_opencl_layer opencl_build)
  install(TARGETS warpsight_opencl_layer opencl_build DESTINATION lib/warpsight)
else()
  message(WARNING "The OpenCL headers were not found, so this build will not profile OpenCL programs")
endif()

function(add_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/xe_decode\\.cc$")
  add_library(warpsight_${name} STATIC ${sources})
  target_link_libraries(warpsight_${name} PUBLIC ${ARGN})
endfunction()

add_folder(base fmt::fmt-header-only third_party::zstd third_party::lz4 third_party::xxhash Threads::Threads)
target_include_directories(warpsight_base PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(warpsight_base PUBLIC WARPSIGHT_VERSION="${PROJECT_VERSION}")
add_folder(device warpsight_base)
add_folder(binary warpsight_device third_party::dw third_party::iberty)
add_folder(flow warpsight_base)
add_folder(sass warpsight_binary warpsight_flow)
add_folder(rewrite warpsight_sass)
add_folder(profile warpsight_binary third_party::sqlite3)
find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.core.grammar.json REQUIRED)
add_folder(spirv warpsight_profile warpsight_flow nlohmann_json::nlohmann_json)
target_include_directories(warpsight_spirv SYSTEM PUBLIC "${SPIRV_INCLUDE_DIR}")
target_compile_definitions(warpsight_spirv PRIVATE SPIRV_GRAMMAR_FOLDER="${SPIRV_INCLUDE_DIR}/spirv/unified1")
add_folder(xe warpsight_spirv)
add_executable(xe_decode xe/xe_decode.cc)
target_link_libraries(xe_decode PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(xe_decode PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${own_libraries}")
add_dependencies(warpsight_xe xe_decode)
install(TARGETS xe_decode DESTINATION lib/warpsight)
add_folder(load warpsight_xe warpsight_sass)
# It is given only the public headers, as a user's tool is, so nothing else here can be included.
add_folder(builtin warpsight::headers)
set_target_properties(warpsight_builtin PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_folder(tools warpsight_builtin warpsight_profile warpsight_rewrite warpsight_wire ${CMAKE_DL_LIBS})
add_folder(instcount warpsight_load)
add_folder(opencl warpsight_load warpsight_spirv warpsight_wire)
add_folder(record warpsight_opencl warpsight_tools warpsight_wire)
add_folder(advice warpsight_load warpsight_tools)
add_folder(compare warpsight_profile nlohmann_json::nlohmann_json)
add_folder(report warpsight_compare warpsight_page third_party::z nlohmann_json::nlohmann_json)
add_folder(gpuscout warpsight_report warpsight_sass)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(warpsight ${cli_sources})
target_link_libraries(warpsight PRIVATE
  warpsight_instcount warpsight_record warpsight_advice warpsight_report warpsight_gpuscout CLI11::CLI11)
set_target_properties(warpsight PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(warpsight warpsight_cuda_agent gpu_check)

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
