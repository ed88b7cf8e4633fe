# It brings its own threads and clock, which no sanitizer could follow.
if(BUILD_TESTING AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  tailrace_library(simulation USES pipeline sql)
  add_executable(simulate simulate_main.cc)
  plant_bugs(simulate pipeline/committer.cc reconcile/fenced_read.cc)
  leave_unoptimised(simulate)
  target_link_libraries(simulate PRIVATE simulation)
  set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
endif()
