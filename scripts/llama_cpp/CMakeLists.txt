# Builds llama.cpp's libraries from the folder LLAMA_SOURCE, for the benchmark.
cmake_minimum_required(VERSION 3.25)
project(llama_libraries C CXX)

add_subdirectory(${LLAMA_SOURCE} llama)

# ggml, which does the arithmetic, and the files that run for each token are fully optimized.
# The rest reads files and describes 150 architectures, and would take most of the build's time.
target_compile_options(llama PRIVATE -O0)
foreach(part batch context graph hparams kv-cache)
  set_source_files_properties(${LLAMA_SOURCE}/src/llama-${part}.cpp
    TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O3)
endforeach()
