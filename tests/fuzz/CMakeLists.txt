# These link only in the preset "fuzz". The others list them for the linter.
foreach(name onnx checkpoint graph)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp fuzzer.cpp ../support/allocations.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE fourlane)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer -Wl,--wrap=malloc)
endforeach()
target_sources(graph_fuzzer PRIVATE mutate_graph.cpp)
