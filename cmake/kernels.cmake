# The kernels are compiled once for each target, into the namespace of its name.

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.cpp)
list(FILTER kernel_sources EXCLUDE REGEX "/kernels/(dispatch\\.cpp$|portable/)")

set(kernel_flags_avx2 -mavx2 -mfma)
set(kernel_flags_sse4 -msse4.1)
# In wasm, -O3 and partly unrolled loops add 4 KB to the download, and most kernels gain nothing.
set(kernel_flags_simd128 -O2 "SHELL:-mllvm -unroll-runtime=false"
                         "SHELL:-mllvm -unroll-allow-partial=false")
set(kernel_flags_relaxed ${kernel_flags_simd128} -mrelaxed-simd)
if(EMSCRIPTEN)
  # Their hot loops are vectors already, and the compiler would add second copies of the others.
  set_source_files_properties(kernels/float/halves.cpp kernels/float/reduce.cpp
                              kernels/float/softmax.cpp kernels/float/unary.cpp
                              kernels/quantized/softmax.cpp
                              PROPERTIES COMPILE_OPTIONS "-fno-vectorize;-fno-slp-vectorize")
endif()
# The quantized products do gain: at -O2, int8 models are up to a tenth slower.
set_source_files_properties(kernels/quantized/blocks.cpp kernels/quantized/epilogue.cpp
                            kernels/quantized/gemm.cpp kernels/quantized/rounded_gemm.cpp
                            PROPERTIES COMPILE_OPTIONS -O3)

# These use the compiler's own vectors, and so serve every target. They say where they want vectors,
# so in wasm the compiler need not add a second copy of each plain loop.
file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/portable/*.cpp)
add_library(fourlane_portable OBJECT ${portable_sources})
target_include_directories(fourlane_portable PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(fourlane_portable PRIVATE -O2 -ffp-contract=off -fno-math-errno)
if(EMSCRIPTEN)
  target_compile_options(fourlane_portable PRIVATE ${kernel_flags_simd128} -fno-vectorize)
endif()

# Adds the static library `name`: the engine, with the kernel sets that follow.
function(fourlane_library name)
  add_library(${name} STATIC ${PROJECT_SOURCE_DIR}/kernels/dispatch.cpp
                             $<TARGET_OBJECTS:fourlane_engine> $<TARGET_OBJECTS:fourlane_portable>)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>
                                            $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_features(${name} PUBLIC cxx_std_20)
  foreach(target IN LISTS ARGN)
    string(TOUPPER ${target} upper)
    set(objects fourlane_kernels_${target})
    add_library(${objects} OBJECT ${kernel_sources})
    target_include_directories(${objects} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_definitions(${objects} PRIVATE FOURLANE_TARGET=${target} FOURLANE_TARGET_${upper}
                                                  FOURLANE_TARGET_NAME="${target}")
    # Always optimized: a standard function left out of line could be shared with a target that
    # lacks these instructions. Products are fused only where the code says so.
    target_compile_options(${objects} PRIVATE -O3 -ffp-contract=off -fno-math-errno
                                              ${kernel_flags_${target}})
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:${objects}>)
    target_compile_definitions(${name} PRIVATE FOURLANE_HAS_${upper})
  endforeach()
endfunction()
