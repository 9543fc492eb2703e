# Builds a program with plain nvcc, as a user would, into build/programs.
function(add_cuda_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;HEADERS;FLAGS")
  list(TRANSFORM program_SOURCES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  set(output "${PROJECT_BINARY_DIR}/programs/${name}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
  add_custom_command(OUTPUT "${output}"
    COMMAND "${NVCC}" -std=c++17 -Xlinker -s ${program_FLAGS} -o "${output}" ${program_SOURCES}
    DEPENDS ${program_SOURCES} ${program_HEADERS}
    VERBATIM)
  add_custom_target(program_${name} ALL DEPENDS "${output}")
endfunction()

# sm_90 runs as it is built; any other GPU compiles the PTX.
set(any_gpu -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75)
