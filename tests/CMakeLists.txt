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
add_custom_command(
  OUTPUT ${unpacked}/stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${unpacked}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${unpacked}/cases
  COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked}/cases ${CMAKE_COMMAND} -E tar xf ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/cases.tar.zst
  COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked} ${CMAKE_COMMAND} -E tar xf ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/exports.tar.zst
  COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked} ${CMAKE_COMMAND} -E tar xf ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/lab.tar.zst
  COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked} ${CMAKE_COMMAND} -E tar xf ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/layouts.tar.zst
  COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked} ${CMAKE_COMMAND} -E tar xf ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/pytorch.tar.zst
  COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked} ${CMAKE_COMMAND} -E tar xf ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/sweep.tar.zst
  COMMAND ${CMAKE_COMMAND} -E chdir ${unpacked} ${CMAKE_COMMAND} -E tar xf ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/values.tar.zst
  COMMAND ${CMAKE_COMMAND} -E touch ${unpacked}/stamp
  DEPENDS fixtures/cases.tar.zst fixtures/exports.tar.zst fixtures/lab.tar.zst fixtures/layouts.tar.zst fixtures/sweep.tar.zst
          fixtures/pytorch.tar.zst fixtures/values.tar.zst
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

# ckptdb_script_test(NAME): tests/scripts/NAME_test.py, which is given the program and the unpacked fixtures.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
function(ckptdb_script_test name)
  add_test(NAME ${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/scripts/${name}_test.py
                                $<TARGET_FILE:ckptdb_program> ${unpacked})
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
ckptdb_tests(storage test_mocks OpenSSL::Crypto)
ckptdb_tests(thread test_mocks)
ckptdb_tests(util TBB::tbb)

# NumPy is installed for the Python of conda-forge or of the distribution, whichever comes first on PATH.
find_program(NUMPY_PYTHON python3 PATHS $ENV{CMAKE_PREFIX_PATH}/bin /usr/bin NO_DEFAULT_PATH REQUIRED)
add_test(NAME digest COMMAND ${NUMPY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/scripts/digest_test.py
                             $<TARGET_FILE:ckptdb_program>)

ckptdb_script_test(cookbook)
ckptdb_script_test(dashboards)
ckptdb_script_test(doc_examples)
ckptdb_script_test(exports)
ckptdb_script_test(interface)
ckptdb_script_test(kubernetes_job)
ckptdb_script_test(python_package)
ckptdb_script_test(pytorch)
ckptdb_script_test(query_plans)
ckptdb_script_test(released_indexes)
ckptdb_script_test(systemd_unit)
ckptdb_script_test(truth)
ckptdb_script_test(view_docs)
