FetchContent_MakeAvailable(benchmark CLI11)

file(GLOB harness_sources CONFIGURE_DEPENDS *.cpp)
add_executable(fourlane-harness ${harness_sources})
target_link_libraries(fourlane-harness PRIVATE fourlane fourlane_json benchmark::benchmark CLI11::CLI11)
# Its own speed does not matter, and its libraries are slow to compile.
target_compile_options(fourlane-harness PRIVATE -O0)
install(TARGETS fourlane-harness)
