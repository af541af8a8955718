cmake_minimum_required(VERSION 3.22)
project(summarise LANGUAGES CXX)

set(CKPTDB_GIT_URL "" CACHE STRING "Build ckptdb from this repository instead of finding it installed")
set(CKPTDB_GIT_TAG main CACHE STRING "The branch, tag or commit to build")

if(CKPTDB_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(ckptdb GIT_REPOSITORY ${CKPTDB_GIT_URL} GIT_TAG ${CKPTDB_GIT_TAG})
  FetchContent_MakeAvailable(ckptdb)
else()
  find_package(ckptdb 1.0 REQUIRED)
endif()

add_executable(summarise summarise.cc)
target_link_libraries(summarise PRIVATE ckptdb::ckptdb)
