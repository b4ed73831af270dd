option(FOURLANE_FUNCTION_NAMES "Keep function names in the wasm, for a profiler" OFF)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
add_library(fourlane_bindings OBJECT ${binding_sources})
target_include_directories(fourlane_bindings PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(fourlane_bindings PRIVATE EMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0)

set(hooks ${CMAKE_CURRENT_SOURCE_DIR}/glue_hooks.js)

foreach(target simd128 relaxed simd128_threads relaxed_threads)
  string(REPLACE _threads "" simd ${target})
  add_executable(${target} $<TARGET_OBJECTS:fourlane_bindings>)
  set_target_properties(${target} PROPERTIES SUFFIX .js LINK_DEPENDS ${hooks})
  target_link_libraries(${target} PRIVATE fourlane_${simd} embind)
  target_link_options(${target} PRIVATE
    --no-entry -sMODULARIZE -sFILESYSTEM=0 -sTEXTDECODER=0
    # web/wasm/loader.ts makes the memory. It never shrinks, so it grows in small steps.
    -sIMPORTED_MEMORY -sINITIAL_MEMORY=2MB -sMEMORY_GROWTH_GEOMETRIC_CAP=3MB
    # No eval, so that a page's policy need not allow it.
    -sDYNAMIC_EXECUTION=0
    # Imports and exports keep their names, so that the glue of simd128 serves every module.
    -lexports.js
    # The glue neither awaits nor imports from Node: web/ hands it a compiled module.
    -sENVIRONMENT=web -sWASM_ASYNC_COMPILATION=0 -sINCOMING_MODULE_JS_API=[wasmMemory]
    --pre-js=${hooks}
    # wasm-opt would inline every function that has one caller, whatever `noinline` says. V8 never
    # swaps a running function for its optimized form, so a kernel would stay slow in its driver.
    -sBINARYEN_EXTRA_PASSES=--one-caller-inline-max-function-size=19
    $<$<BOOL:${FOURLANE_FUNCTION_NAMES}>:--profiling-funcs>)
  if(target STREQUAL simd)
    # This runs the module while it is linked, on a memory that is not shared.
    target_link_options(${target} PRIVATE -sEMBIND_AOT)
  else()
    # Workers touch nothing that the system libraries guard, so the same code serves.
    target_link_options(${target} PRIVATE -Wl,--shared-memory,--no-check-features)
  endif()
endforeach()

# The glue is CommonJS, and the package around the build folder is not.
file(WRITE ${CMAKE_BINARY_DIR}/package.json "{ \"type\": \"commonjs\" }\n")
