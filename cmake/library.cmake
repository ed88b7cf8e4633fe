# tailrace_library(NAME [USES target...] [TEST_USES target...])
#
# Makes the library NAME from the current folder's .cc files, and the test program NAME_test from
# its *_test.cc files. Each *_fuzz.cc is a fuzzer. Files named *_main.cc are programs, which the
# folder adds itself. The test program links only what the library declares, so a use across the
# layers fails to link.
function(tailrace_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;TEST_USES")
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
  list(FILTER sources EXCLUDE REGEX "_(test|fuzz|main)\\.cc$")

  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${arg_USES})
  target_precompile_headers(${name} REUSE_FROM optimised_headers)
  add_fuzzers(${name})

  if(BUILD_TESTING AND tests)
    add_executable(${name}_test ${tests})
    target_compile_options(${name}_test PRIVATE -O0)
    target_precompile_headers(${name}_test REUSE_FROM test_headers)
    target_link_libraries(${name}_test PRIVATE ${name} ${arg_TEST_USES} GTest::gmock_main)
    set_target_properties(${name}_test PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()

# plant_bugs(PROGRAM FILE...)
#
# Compiles these files of src/ again for a test program, with the code that they keep under
# TAILRACE_PLANTED_BUGS. The linker takes a program's own objects before those of its libraries.
function(plant_bugs program)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  target_sources(${program} PRIVATE ${ARGN})
  target_compile_definitions(${program} PRIVATE TAILRACE_PLANTED_BUGS)
endfunction()
