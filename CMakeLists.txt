cmake_minimum_required(VERSION 3.25)
project(fourlane VERSION 0.1.0 LANGUAGES CXX)

option(FOURLANE_TESTS "Build the C++ tests" ${PROJECT_IS_TOP_LEVEL})
option(FOURLANE_HARNESS "Build fourlane-harness, except in a cross build" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(EMSCRIPTEN)
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
  add_compile_options(-msimd128 -fwasm-exceptions -fno-rtti)
  # Emscripten's own stack of 64 KB overflows silently, and its heap stops at 2 GB.
  add_link_options(-fwasm-exceptions -fno-rtti -Wno-version-check -sSTACK_SIZE=1MB -Wl,--stack-first
                   -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB)
endif()

include(cmake/kernels.cmake)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(fourlane_engine OBJECT ${engine_sources})
target_include_directories(fourlane_engine PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_compile_definitions(fourlane_engine PRIVATE FOURLANE_ENGINE=full)

# Reading the standard headers is most of the work of compiling a small file.
set(standard_headers <algorithm> <array> <cmath> <cstring> <deque> <functional> <memory> <optional>
                     <span> <string> <vector>)
if(PROJECT_IS_TOP_LEVEL)
  target_precompile_headers(fourlane_engine PRIVATE ${standard_headers})
endif()

if(EMSCRIPTEN)
  # Optimizing the engine as a whole takes 10 KB off the download. The link inlines only what gets
  # smaller by it: each file has by then inlined what its own speed needs.
  target_compile_options(fourlane_engine PRIVATE -flto -fno-c++-static-destructors
                                                 -fno-threadsafe-statics)
  add_link_options(-Wl,-mllvm,-inline-threshold=-25)

  # These hold no long loop over elements, so they are made as small as they can be.
  foreach(pattern api/* autodiff/* base/bump_allocator base/data_type base/escape base/fail
                  base/port base/tensor graph/* onnx/*
                  ops/common/indices ops/common/normalize ops/common/quantization
                  ops/common/reduction ops/common/wide
                  ops/control/cast_parts ops/control/control ops/control/maps
                  ops/conv/conv ops/conv/planar* ops/conv/pooling ops/conv/quantized_window
                  ops/conv/window ops/conv/winograd_1d
                  ops/elementwise/activation ops/elementwise/arithmetic ops/elementwise/cast
                  ops/elementwise/logic ops/elementwise/numerals ops/elementwise/trigonometry
                  ops/extra/decoding ops/extra/fourier ops/extra/signal
                  ops/image/crop_and_resize ops/image/grid_sample ops/image/interpolation
                  ops/image/resize ops/image/suppression
                  ops/linalg/einsum ops/linalg/elimination ops/linalg/pack ops/linalg/product
                  ops/ml/forest ops/ml/keys ops/ml/svm
                  ops/quantized/block_gradient
                  ops/quantized/fused_product ops/quantized/integer_product ops/quantized/narrow
                  ops/quantized/quantize ops/quantized/stored_product
                  ops/reduce/cumulative ops/reduce/normalization ops/reduce/ranking
                  ops/reduce/reduce ops/reduce/softmax
                  ops/registry
                  ops/sequence/attention ops/sequence/caches ops/sequence/causal_conv
                  ops/sequence/fused_attention
                  ops/tensor/gather ops/tensor/movement ops/tensor/pad ops/tensor/rearrange
                  ops/tensor/selection ops/tensor/shape
                  ops/text/ngrams ops/text/pattern ops/text/strings ops/text/tokens
                  ops/training/unpacked_product training/frozen_matrices training/recompute
                  passes/* plan/cache_order plan/descriptors plan/device_memory plan/location
                  plan/plan_cache plan/planning plan/shape_probe runtime/*
                  training/lora* training/loss_*
                  training/checkpoint training/safetensors training/trainer)
    file(GLOB_RECURSE cold_sources CONFIGURE_DEPENDS src/${pattern}.cpp)
    if(NOT cold_sources)
      message(FATAL_ERROR "No source matches src/${pattern}.cpp. Has it moved?")
    endif()
    set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -Oz)
  endforeach()

  # Every run passes through these, and a tiny model would show it.
  set_source_files_properties(src/api/session_state.cpp src/runtime/executor_run.cpp PROPERTIES COMPILE_OPTIONS "")

  # The link would spread its atomics to the whole module.
  set_source_files_properties(src/base/thread_pool.cpp PROPERTIES COMPILE_OPTIONS "-matomics;-fno-lto"
                                                                  SKIP_PRECOMPILE_HEADERS ON)

  # A module cannot hold instructions that its host lacks, so each has one kernel set.
  fourlane_library(fourlane_simd128 simd128)
  fourlane_library(fourlane_relaxed relaxed)

  # All that is compiled for lite alone. Linked before a library, these take the place of its own.
  add_library(fourlane_lite_tables OBJECT src/base/engines.cpp src/ops/registry.cpp
                                          src/onnx/lowerings.cpp)
  target_include_directories(fourlane_lite_tables PRIVATE src .)
  target_compile_definitions(fourlane_lite_tables PRIVATE FOURLANE_ENGINE=lite)
  target_compile_options(fourlane_lite_tables PRIVATE -flto)

  add_subdirectory(wasm)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  fourlane_library(fourlane avx2 sse4 scalar)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  fourlane_library(fourlane neon scalar)
else()
  fourlane_library(fourlane scalar)
endif()

if(NOT EMSCRIPTEN)
  find_package(Threads REQUIRED)
  target_link_libraries(fourlane PRIVATE ${CMAKE_THREAD_LIBS_INIT})
  include(cmake/install.cmake)
  # Here for editors and linters. The tests build it against the installed library.
  add_executable(graph_example EXCLUDE_FROM_ALL examples/graph.cpp)
  target_link_libraries(graph_example PRIVATE fourlane::fourlane)
  # Prints docs/operators.md.
  add_executable(operator_page EXCLUDE_FROM_ALL scripts/operator_page.cpp)
  target_link_libraries(operator_page PRIVATE fourlane::fourlane)
  # Prints a model's graph after a pass.
  add_executable(print_graph EXCLUDE_FROM_ALL scripts/print_graph.cpp)
  target_link_libraries(print_graph PRIVATE fourlane::fourlane)
endif()

if(CMAKE_CROSSCOMPILING)
  set(FOURLANE_HARNESS OFF)
endif()
if(FOURLANE_HARNESS OR FOURLANE_TESTS)
  include(cmake/libraries.cmake)
endif()
if(FOURLANE_HARNESS)
  add_subdirectory(harness)
endif()
if(FOURLANE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
