set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Each folder is one translation unit, which builds three times faster and lets calls be inlined.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC 12 sees overlaps in std::string that are not there.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# libstdc++ 12's stable_sort calls a function that it also deprecates, which only Clang minds.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
if(CKPTDB_WERROR)
  add_compile_options(-Werror)
endif()
if(CKPTDB_SANITIZE)
  add_compile_options(-fsanitize=${CKPTDB_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CKPTDB_SANITIZE})
endif()

# What code that includes our internal headers needs.
add_library(ckptdb_internal INTERFACE)
target_include_directories(ckptdb_internal INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ckptdb_internal INTERFACE fmt::fmt tl::expected Threads::Threads)
target_compile_definitions(ckptdb_internal INTERFACE CKPTDB_VERSION="${PROJECT_VERSION}")

# ckptdb_share_headers(TARGET GROUP [HEADER...]): under a sanitizer, the targets of a group parse the usual headers only
# once, which saves a fifth of the build. Other builds do not, so that they show a missing include.
function(ckptdb_share_headers target group)
  # The fuzzers' build gives its folders different flags, so they cannot share.
  if(NOT CKPTDB_SANITIZE OR CKPTDB_FUZZERS)
    return()
  endif()
  get_property(first GLOBAL PROPERTY ckptdb_first_of_${group})
  if(first)
    target_precompile_headers(${target} REUSE_FROM ${first})
    return()
  endif()
  set_property(GLOBAL PROPERTY ckptdb_first_of_${group} ${target})
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <functional> <future> <map> <ranges> <set>
                            <unordered_map> <variant> <fmt/format.h> <tl/expected.hpp> ${ARGN})
endfunction()

# ckptdb_module(FOLDER [LIBRARY...]): compiles the files directly in src/FOLDER into the library. Only they see the
# LIBRARYs' headers. The target for decode/json is ckptdb_decode_json.
function(ckptdb_module folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  string(REPLACE / _ target ckptdb/${folder})
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PRIVATE ckptdb_internal ${ARGN})
  ckptdb_share_headers(${target} modules)
  target_sources(ckptdb PRIVATE $<TARGET_OBJECTS:${target}>)
  target_link_libraries(ckptdb PRIVATE ${ARGN})
endfunction()

# ckptdb_embed(TARGET FUNCTION DIRECTORY GLOB...): defines `std::span<const EmbeddedFile> FUNCTION()` in TARGET.
function(ckptdb_embed target function directory)
  list(TRANSFORM ARGN PREPEND ${directory}/ OUTPUT_VARIABLE globs)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${globs})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DDIRECTORY=${directory} "-DFILES=${files}" -DOUTPUT=${output}
            -P ${script}
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
