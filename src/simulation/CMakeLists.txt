# It brings its own threads and clock, which no sanitizer could follow.
if(BUILD_TESTING AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  tailrace_library(simulation USES engine kit_apply)
  add_executable(simulate simulate_main.cc)
  plant_bugs(simulate engine/apply/committer.cc engine/apply/shadow_swapper.cc
             engine/apply/table_parker.cc engine/read/fenced_read.cc)
  leave_unoptimised(simulate)
  target_link_libraries(simulate PRIVATE simulation)
  set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
endif()
