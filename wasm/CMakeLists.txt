option(FOURLANE_FUNCTION_NAMES "Keep function names in the wasm, for a profiler" OFF)

function(add_bindings name pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -Oz -flto)
endfunction()

# Both engines have the bindings of this folder, and only the full one has those of full/.
add_bindings(fourlane_bindings *.cpp)
add_bindings(fourlane_full_bindings full/*.cpp)

set(musl ${EMSCRIPTEN_ROOT_PATH}/system/lib/libc/musl/src)
set_source_files_properties(short_pi.cpp PROPERTIES COMPILE_OPTIONS
                            "-isystem${musl};-idirafter${musl}/internal")

target_sources(fourlane_bindings PRIVATE link/pinned_signatures.cpp)
set_source_files_properties(link/pinned_signatures.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)

set(hooks ${CMAKE_CURRENT_SOURCE_DIR}/glue_hooks.js)
set(library ${CMAKE_CURRENT_SOURCE_DIR}/js_value.js)

function(add_module target engine simd)
  add_executable(${target} $<TARGET_OBJECTS:fourlane_bindings>)
  if(engine STREQUAL lite)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:fourlane_lite_tables>)
  else()
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:fourlane_full_bindings>)
  endif()
  set_target_properties(${target} PROPERTIES SUFFIX .js LINK_DEPENDS "${hooks};${library}")
  target_link_libraries(${target} PRIVATE fourlane_${simd})
  target_link_options(${target} PRIVATE
    --no-entry -sMODULARIZE -sFILESYSTEM=0 -sTEXTDECODER=0
    # web/wasm/loader.ts makes the memory. It never shrinks, so it grows in small steps.
    -sIMPORTED_MEMORY -sINITIAL_MEMORY=2MB
    -sMEMORY_GROWTH_GEOMETRIC_STEP=0.05 -sMEMORY_GROWTH_GEOMETRIC_CAP=3MB
    # No eval, so that a page's policy need not allow it.
    -sDYNAMIC_EXECUTION=0
    # Imports and exports keep their names, so that one glue serves every module.
    -lexports.js
    # The glue neither awaits nor imports from Node: web/ hands it a compiled module.
    -sENVIRONMENT=web -sWASM_ASYNC_COMPILATION=0 -sINCOMING_MODULE_JS_API=[wasmMemory]
    --js-library=${library} --pre-js=${hooks})
endfunction()

# Only the JavaScript of this target is shipped.
add_module(glue full simd128)
target_link_options(glue PRIVATE -Oz)

# Only the wasm of these is shipped. Emscripten's own -Oz would also sort the functions by how often
# they are called, which parts similar ones and costs 6 KB gzipped. So it links at -O1, and wasm-opt
# is given its passes here.
set(passes --post-emscripten --zero-filled-memory --pass-arg=directize-initial-contents-immutable
    # The first kilobyte is the far end of the stack, which only an overflow would reach.
    --low-memory-unused
    # wasm-opt would inline every function that has one caller, whatever `noinline` says. V8 never
    # swaps a running function for its optimized form, so a kernel would stay slow in its driver.
    --one-caller-inline-max-function-size=19
    # These make the file smaller, but its gzipped form larger.
    --skip-pass=local-cse --skip-pass=memory-packing --skip-pass=merge-similar-functions
    --always-inline-max-function-size=4
    --generate-global-effects -Oz --generate-global-effects -Oz)
list(JOIN passes , passes)

set(order_functions ${PROJECT_SOURCE_DIR}/scripts/order_functions.mjs)

foreach(target simd128 relaxed simd128_threads relaxed_threads
               lite_simd128 lite_relaxed lite_simd128_threads lite_relaxed_threads)
  string(REGEX MATCH "simd128|relaxed" simd ${target})
  if(target MATCHES ^lite_)
    add_module(${target} lite ${simd})
  else()
    add_module(${target} full ${simd})
  endif()
  target_link_options(${target} PRIVATE -O1 -sBINARYEN_EXTRA_PASSES=${passes}
                      $<$<BOOL:${FOURLANE_FUNCTION_NAMES}>:--profiling-funcs>)
  # Its pow() and log() need no tables. Emscripten builds it on the first link at -Oz.
  target_link_libraries(${target} PRIVATE c_optz)
  add_dependencies(${target} glue)
  if(NOT FOURLANE_FUNCTION_NAMES)
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${order_functions}
                 ${PROJECT_SOURCE_DIR}/scripts/lib/function_order.mjs)
    add_custom_command(TARGET ${target} POST_BUILD
                       COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${order_functions} ${target}.wasm
                               ${EMSCRIPTEN_ROOT_PATH}/em-config)
  endif()
  if(target MATCHES _threads$)
    # Workers touch nothing that the system libraries guard, so the same code serves.
    target_link_options(${target} PRIVATE -Wl,--shared-memory,--no-check-features)
  endif()
endforeach()

# The glue is CommonJS, and the package around the build folder is not.
file(WRITE ${CMAKE_BINARY_DIR}/package.json "{ \"type\": \"commonjs\" }\n")
