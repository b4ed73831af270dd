# The libraries of the harness and the tests. Each is the installed one, or else is downloaded.
include(FetchContent)

set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
FetchContent_Declare(benchmark URL https://github.com/google/benchmark/archive/refs/tags/v1.9.1.tar.gz
                               SYSTEM FIND_PACKAGE_ARGS)
FetchContent_Declare(CLI11 URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.5.0.tar.gz
                           SYSTEM FIND_PACKAGE_ARGS)

# An installed header shares its folder with this machine's own, which a cross build must not see.
find_path(json_folder nlohmann/json.hpp PATHS /usr/include /usr/local/include /opt/homebrew/include
          NO_CMAKE_FIND_ROOT_PATH)
if(NOT json_folder)
  FetchContent_Declare(json URL https://github.com/nlohmann/json/releases/download/v3.11.3/include.zip)
  FetchContent_MakeAvailable(json)
  set(json_folder ${json_SOURCE_DIR}/single_include)
endif()
file(COPY ${json_folder}/nlohmann DESTINATION ${PROJECT_BINARY_DIR}/json)
add_library(fourlane_json INTERFACE)
target_include_directories(fourlane_json SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/json)
