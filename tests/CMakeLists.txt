find_package(doctest QUIET)
if(NOT doctest_FOUND)
  include(FetchContent)
  # Only its header is used, so its own CMake project is left out.
  FetchContent_Declare(doctest URL https://github.com/doctest/doctest/archive/refs/tags/v2.4.12.tar.gz
                               SOURCE_SUBDIR doctest)
  FetchContent_MakeAvailable(doctest)
  set(doctest_folders ${doctest_SOURCE_DIR})
else()
  get_target_property(doctest_folders doctest::doctest INTERFACE_INCLUDE_DIRECTORIES)
endif()

# An installed doctest shares its folder with this machine's headers, which a cross build must not see.
find_file(doctest_header doctest/doctest.h PATHS ${doctest_folders}
          NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
configure_file(${doctest_header} include/doctest/doctest.h COPYONLY)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS support/*.cpp *_test.cpp)
list(APPEND test_sources main.cpp)
if(EMSCRIPTEN)
  # There the package starts the workers, and tests/api tries them.
  list(FILTER test_sources EXCLUDE REGEX "/threads_test\\.cpp$")
endif()
add_library(fourlane_test_objects OBJECT ${test_sources})
target_include_directories(fourlane_test_objects PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_include_directories(fourlane_test_objects SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_compile_definitions(fourlane_test_objects PRIVATE
  FOURLANE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(fourlane_test_objects PRIVATE -O1)
target_precompile_headers(fourlane_test_objects PRIVATE ${standard_headers} <ostream>)
target_link_libraries(fourlane_test_objects PRIVATE fourlane_json)

function(fourlane_test_program name library)
  add_executable(${name} $<TARGET_OBJECTS:fourlane_test_objects>)
  target_link_libraries(${name} PRIVATE ${library})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

if(EMSCRIPTEN)
  foreach(target simd128 relaxed)
    fourlane_test_program(tests_${target} fourlane_${target})
    # At -O1 the link skips wasm-opt, which would take longer than the tests.
    target_link_options(tests_${target} PRIVATE -O1 -sENVIRONMENT=node -sNODERAWFS -sEXIT_RUNTIME)
  endforeach()
else()
  fourlane_test_program(fourlane_tests fourlane)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  include(install/tests.cmake)
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)

  add_executable(write_graphs EXCLUDE_FROM_ALL reliability/write_graphs.cpp support/numbers.cpp
                 support/onnx_writer.cpp support/random_graph.cpp support/tensor_text.cpp)
  target_include_directories(write_graphs SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
  target_compile_options(write_graphs PRIVATE -O0)
  target_link_libraries(write_graphs PRIVATE fourlane)
endif()
