add_executable(cluster_bench cluster.cc)
target_link_libraries(cluster_bench PRIVATE ckptdb ckptdb_internal)

find_package(benchmark REQUIRED)
add_executable(micro micro.cc)
target_link_libraries(micro PRIVATE ckptdb ckptdb_internal benchmark::benchmark)
target_sources(micro PRIVATE ../tests/support/ocdbt_writer.cc)

add_executable(slow_storage slow_storage.cc ../tests/support/files.cc)
target_link_libraries(slow_storage PRIVATE ckptdb ckptdb_internal)
target_include_directories(micro PRIVATE ../tests)
target_include_directories(slow_storage PRIVATE ../tests)

add_library(lock_time MODULE lock_time.cc)
target_link_libraries(lock_time PRIVATE ${CMAKE_DL_LIBS})
