# Examples and benchmarks with kernels. They go through nvcc directly, as users build such programs
# and so that the project needs no CUDA language.
function(gpuwhy_cuda_program name source)
  cmake_parse_arguments(PARSE_ARGV 2 program WITH_LIBRARY "" FLAGS)
  set(flags ${program_FLAGS})
  if(NOT flags)
    set(flags -arch=all-major)
  endif()
  if(program_WITH_LIBRARY)
    set(library gpuwhy)
    list(APPEND flags "-I${PROJECT_SOURCE_DIR}/include" "-L$<TARGET_FILE_DIR:gpuwhy>" -lgpuwhy
      -Xlinker "-rpath=$<TARGET_FILE_DIR:gpuwhy>")
  endif()
  set(program "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(GLOB headers *.cuh)
  add_custom_command(OUTPUT "${program}"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++17 -O2 -g -Werror all-warnings
      -Wno-deprecated-gpu-targets "${CMAKE_CURRENT_SOURCE_DIR}/${source}" ${flags} -o "${program}"
    DEPENDS "${source}" ${headers} ${library}
    VERBATIM)
  add_custom_target(program_${name} ALL DEPENDS "${program}")
endfunction()
