cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(GPUWHY_URL)
  include(FetchContent)
  FetchContent_Declare(gpuwhy GIT_REPOSITORY "${GPUWHY_URL}" GIT_TAG HEAD)
  FetchContent_MakeAvailable(gpuwhy)
else()
  find_package(gpuwhy 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE gpuwhy::gpuwhy)
