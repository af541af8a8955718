find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC ckptdb ckptdb_internal GTest::gtest GTest::gmock)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC CKPTDB_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               CKPTDB_BUILD_DIR="${PROJECT_BINARY_DIR}")
# Tests wait on the code under test, not on their own, and GoogleTest is slow to optimise.
target_compile_options(test_support PUBLIC -O0)

# ckptdb_tests(FOLDER [LIBRARY...]): one test program from tests/FOLDER.
function(ckptdb_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gtest_main ${ARGN})
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()
