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

set(unpacked ${PROJECT_BINARY_DIR}/fixtures)
set(archives ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/cases.tar.zst)
set(unpack COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked}/cases ${CMAKE_COMMAND} -E tar xf ${archives})
foreach(name bundles exports keras lab layouts pytorch sweep tensorflow torch_more values)
  set(archive ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/${name}.tar.zst)
  list(APPEND archives ${archive})
  list(APPEND unpack COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked} ${CMAKE_COMMAND} -E tar xf ${archive})
endforeach()
add_custom_command(
  OUTPUT ${unpacked}/stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${unpacked}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${unpacked}/cases
  ${unpack}
  COMMAND ${CMAKE_COMMAND} -E touch ${unpacked}/stamp
  DEPENDS ${archives}
  COMMENT "Unpacking the fixtures"
  VERBATIM)
add_custom_target(fixtures DEPENDS ${unpacked}/stamp)
add_dependencies(test_support fixtures)

# ckptdb_tests(FOLDER [LIBRARY...]): one test program from all that is under tests/FOLDER.
function(ckptdb_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gtest_main ${ARGN})
  ckptdb_share_headers(${folder}_tests tests <gmock/gmock.h>)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

# Loopback servers that stand in for S3, Cloud Storage and the services that hand out their credentials.
file(GLOB mock_sources CONFIGURE_DEPENDS mocks/*.cc)
add_library(test_mocks STATIC ${mock_sources})
target_link_libraries(test_mocks PUBLIC test_support)

ckptdb_tests(analysis)
ckptdb_tests(checkpoint)
ckptdb_tests(cli ckptdb_cli test_mocks)
ckptdb_tests(db)
ckptdb_tests(decode PkgConfig::isal PkgConfig::zstd)
ckptdb_tests(formats)
ckptdb_tests(frameworks)
ckptdb_tests(model)
ckptdb_tests(normalise)
ckptdb_tests(scan test_mocks)
ckptdb_tests(storage test_mocks LibArchive::LibArchive OpenSSL::Crypto)
ckptdb_tests(thread test_mocks)
ckptdb_tests(util TBB::tbb)

# pytest and NumPy are installed for the Python of conda-forge or of the distribution, which may not be first on PATH.
find_program(TEST_PYTHON python3 PATHS $ENV{CMAKE_PREFIX_PATH}/bin /usr/bin NO_DEFAULT_PATH REQUIRED)

# Each scripts/NAME_test.py is the test NAME.
file(GLOB scripts CONFIGURE_DEPENDS scripts/*_test.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "^.*/(.*)_test\\.py$" "\\1" name ${script})
  add_test(NAME ${name} COMMAND ${TEST_PYTHON} -m pytest ${script} --ckptdb=$<TARGET_FILE:ckptdb_program>
                                --unpacked=${unpacked})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "PYTHONDONTWRITEBYTECODE=1;PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
endforeach()
