# By nvcc directly, as users build such programs, and so that the project needs no CUDA language.
function(gpuwhy_example name source)
  set(program "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_custom_command(OUTPUT "${program}"
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++17 -O2 -g -Werror all-warnings
      -Wno-deprecated-gpu-targets ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${program}"
    DEPENDS "${source}" example.cuh
    VERBATIM)
  add_custom_target(example_${name} ALL DEPENDS "${program}")
endfunction()

foreach(name alloc_churn gpu_shared host_bound launch_bound mapped_host_access over_sync
    pageable_copies slow_environment slow_startup small_copies small_grid too_small_to_time
    well_written)
  gpuwhy_example(${name} ${name}.cu -arch=all-major)
endforeach()
gpuwhy_example(debug_build debug_build.cu -arch=all-major -G)
gpuwhy_example(debug_build_fixed debug_build.cu -arch=all-major -lineinfo)
gpuwhy_example(jit_compile jit_compile.cu -arch=compute_${GPUWHY_OLDEST_ARCHITECTURE})
gpuwhy_example(jit_compile_fixed jit_compile.cu -arch=all-major)
