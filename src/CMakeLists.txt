# One static library a folder. Each links to just the folders that it may use.
function(gpuwhy_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(gpuwhy_${name} STATIC ${sources})
  target_include_directories(gpuwhy_${name} PUBLIC .)
  target_link_libraries(gpuwhy_${name} PUBLIC ${layer_USES})
endfunction()

gpuwhy_layer(platform USES Threads::Threads ${CMAKE_DL_LIBS})
# Programs link hwloc themselves, since platform also goes into users' processes.
target_include_directories(gpuwhy_platform SYSTEM PRIVATE ${hwloc_INCLUDE_DIRS})
gpuwhy_layer(record)
gpuwhy_layer(cuda USES gpuwhy_platform)
target_include_directories(gpuwhy_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
gpuwhy_layer(remedy USES gpuwhy_cuda)
gpuwhy_layer(probe USES gpuwhy_remedy gpuwhy_record)
gpuwhy_embed_kernels(gpuwhy_probe probe/kernels.cu gpuwhy_kernel_image)
gpuwhy_layer(storage USES gpuwhy_record fmt::fmt nlohmann_json::nlohmann_json)
gpuwhy_layer(timeline USES gpuwhy_record)
gpuwhy_layer(runner USES gpuwhy_probe gpuwhy_storage gpuwhy_timeline PkgConfig::libdw)
gpuwhy_layer(diagnose USES gpuwhy_record fmt::fmt)
gpuwhy_layer(compare USES gpuwhy_diagnose)
gpuwhy_layer(report USES gpuwhy_compare nlohmann_json::nlohmann_json)
gpuwhy_layer(import USES
  gpuwhy_timeline gpuwhy_diagnose nlohmann_json::nlohmann_json ZLIB::ZLIB pugixml::pugixml)
target_compile_definitions(gpuwhy_runner PUBLIC GPUWHY_VERSION="${PROJECT_VERSION}")
target_include_directories(gpuwhy_runner SYSTEM PRIVATE "${CUPTI_INCLUDE_DIR}")

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gpuwhy_cli ${cli_sources})
target_link_libraries(gpuwhy_cli PRIVATE
  gpuwhy_runner gpuwhy_import gpuwhy_report CLI11::CLI11 PkgConfig::hwloc)
set_target_properties(gpuwhy_cli PROPERTIES
  OUTPUT_NAME gpuwhy RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# A library for users' processes: it exports only what `exports` lists, and stays loaded because
# its threads outlive any dlclose.
function(gpuwhy_guest_library target exports)
  target_link_libraries(${target} PRIVATE gpuwhy_remedy)
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports}" LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES
    LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${exports}"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()

add_library(gpuwhy SHARED api/copy.cpp)
add_library(gpuwhy::gpuwhy ALIAS gpuwhy)
gpuwhy_guest_library(gpuwhy api/exports.map)
target_include_directories(gpuwhy PUBLIC "${PROJECT_SOURCE_DIR}/include")
set_target_properties(gpuwhy PROPERTIES SOVERSION 1)

# The preload has the driver's soname and depends on the real driver under an alias, which
# `gpuwhy fix` links beside it. This empty library only lends the linker that name.
file(CONFIGURE OUTPUT driver_alias.c CONTENT "typedef int empty;\n")
add_library(gpuwhy_driver SHARED "${CMAKE_CURRENT_BINARY_DIR}/driver_alias.c")
file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.cpp)
add_library(gpuwhy_preload MODULE ${preload_sources})
gpuwhy_guest_library(gpuwhy_preload preload/exports.map)
target_link_libraries(gpuwhy_preload PRIVATE
  -Wl,--push-state,--no-as-needed gpuwhy_driver -Wl,--pop-state)
target_link_options(gpuwhy_preload PRIVATE
  LINKER:-soname,libcuda.so.1 LINKER:-Bsymbolic-functions LINKER:--gc-sections)
set_target_properties(gpuwhy_preload PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")

file(GLOB collector_sources CONFIGURE_DEPENDS collect/*.cpp)
add_library(gpuwhy_collector MODULE ${collector_sources})
gpuwhy_guest_library(gpuwhy_collector collect/exports.map)
target_link_libraries(gpuwhy_collector PRIVATE gpuwhy_timeline)
target_include_directories(gpuwhy_collector SYSTEM PRIVATE "${CUPTI_INCLUDE_DIR}")

if(NOT GPUWHY_SANITIZE)
  # The system's C++ runtime could displace a newer one that the program brings, or be too new.
  foreach(guest gpuwhy_preload gpuwhy_collector)
    target_link_options(${guest} PRIVATE -static-libstdc++ -static-libgcc)
  endforeach()
endif()
add_dependencies(gpuwhy_cli gpuwhy_preload gpuwhy_collector)
