add_executable(bench_copies copies.cpp)
target_link_libraries(bench_copies PRIVATE gpuwhy_cuda)
set_target_properties(bench_copies PROPERTIES OUTPUT_NAME copies)
gpuwhy_cuda_program(library library.cu WITH_LIBRARY)
