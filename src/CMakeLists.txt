# All the folders below, for the program, the tests and the public library.
add_library(ckptdb STATIC)
set_target_properties(ckptdb PROPERTIES OUTPUT_NAME ckptdb_core)
target_link_libraries(ckptdb PRIVATE fmt::fmt Threads::Threads)

# tools/check-includes says which folder may include which, and which library.
ckptdb_module(util FOLDERS util model normalise LIBRARIES OpenSSL::Crypto PkgConfig::xxhash TBB::tbb)
ckptdb_module(storage FOLDERS storage LIBRARIES OpenSSL::Crypto pugixml::pugixml ${CMAKE_DL_LIBS})
ckptdb_module(decode FOLDERS decode LIBRARIES simdjson::simdjson tomlplusplus::tomlplusplus PkgConfig::isal
                                              cereal::cereal PkgConfig::yaml PkgConfig::zstd SQLite3::SQLite3 ${CMAKE_DL_LIBS})
ckptdb_module(formats FOLDERS formats)
ckptdb_module(checkpoint FOLDERS frameworks checkpoint LIBRARIES cereal::cereal)
ckptdb_module(db FOLDERS db LIBRARIES SQLite3::SQLite3)
ckptdb_module(scan FOLDERS scan)
ckptdb_module(analysis FOLDERS analysis report LIBRARIES PkgConfig::isal)

target_compile_definitions(ckptdb_util PRIVATE $<$<BOOL:${CKPTDB_XXHASH_DISPATCH}>:CKPTDB_XXHASH_DISPATCH>)
ckptdb_embed(ckptdb_db schema_files ${PROJECT_SOURCE_DIR}/schema *.sql)
# Running the migrations takes longer than indexing a small run, so the program holds an index that has had them.
add_executable(make_blank_index EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/cmake/make_blank_index.cc)
target_link_libraries(make_blank_index PRIVATE ckptdb_internal ckptdb_util ckptdb_decode ckptdb_db)
target_compile_options(make_blank_index PRIVATE -O0)
add_custom_command(OUTPUT blank_index.cc COMMAND make_blank_index blank_index.cc DEPENDS make_blank_index VERBATIM)
add_library(ckptdb_blank OBJECT ${CMAKE_CURRENT_BINARY_DIR}/blank_index.cc)
target_link_libraries(ckptdb_blank PRIVATE ckptdb_internal)
target_sources(ckptdb PRIVATE $<TARGET_OBJECTS:ckptdb_blank>)
ckptdb_embed(ckptdb_analysis page_files ${CMAKE_CURRENT_SOURCE_DIR}/report/page *.html *.css *.js)

# The command line is a library of its own, which the program and its tests link and the shared library does not.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*/*.cc)
add_library(ckptdb_cli STATIC EXCLUDE_FROM_ALL ${cli_sources})
target_link_libraries(ckptdb_cli PUBLIC ckptdb ckptdb_internal PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)
ckptdb_share_headers(ckptdb_cli cli)
target_compile_definitions(ckptdb_cli PRIVATE CKPTDB_BUNDLED=$<BOOL:${CKPTDB_BUNDLED}>)

add_executable(ckptdb_program cli/main.cc)
target_link_libraries(ckptdb_program PRIVATE ckptdb_cli)
set_target_properties(ckptdb_program PROPERTIES OUTPUT_NAME ckptdb RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Only this program links the code that moves and deletes. Building `ckptdb` builds it too.
file(GLOB prune_sources CONFIGURE_DEPENDS prune/*.cc)
add_executable(ckptdb_prune ${prune_sources})
target_link_libraries(ckptdb_prune PRIVATE ckptdb_cli)
set_target_properties(ckptdb_prune PROPERTIES OUTPUT_NAME ckptdb-prune RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(ckptdb_program ckptdb_prune)
# These two include CLI11 and toml++, so they are slow to compile. They must still be optimised in a release, because the
# linker gives their copies of the standard library's inline functions to the whole program.
set_source_files_properties(cli/options/parser.cc cli/options/config.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
# The kernel includes itself once for each instruction set. Without optimisation, every vector operation is a call.
set_source_files_properties(decode/values/kernel.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O2)
target_include_directories(ckptdb_decode SYSTEM PRIVATE ${hwy_INCLUDE_DIRS})
# c-blosc is loaded when a chunk needs it, so only its header is needed here.
target_include_directories(ckptdb_decode SYSTEM PRIVATE ${blosc_INCLUDE_DIRS})
# libcurl is loaded for a bucket and libarchive for a compressed tar, so only their headers are needed here.
target_include_directories(ckptdb_storage SYSTEM PRIVATE ${CURL_INCLUDE_DIRS} ${LibArchive_INCLUDE_DIRS})

# Shared, so that programs that use it need none of our dependencies to build.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cc)
add_library(ckptdb_library SHARED ${api_sources})
add_library(ckptdb::ckptdb ALIAS ckptdb_library)
target_link_libraries(ckptdb_library PRIVATE ckptdb ckptdb_internal)
target_include_directories(ckptdb_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(ckptdb_library INTERFACE cxx_std_17)
target_link_options(ckptdb_library PRIVATE LINKER:--exclude-libs,ALL)
# SOVERSION changes only when programs must be linked again.
set_target_properties(ckptdb_library PROPERTIES OUTPUT_NAME ckptdb EXPORT_NAME ckptdb VERSION ${PROJECT_VERSION}
                                                SOVERSION 1.0)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(ckptdb_program ckptdb_prune PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# These spend their time in SQLite and in printing, so more optimisation would only slow the build.
foreach(target ckptdb_analysis ckptdb_cli ckptdb_prune)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
