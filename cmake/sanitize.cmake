# AddressSanitizer and UBSan for the offline code. Never for the preload, which they would displace.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all
               $<$<BOOL:${TFMEMTRACE_FUZZ}>:-fsanitize=fuzzer-no-link>)
foreach(library tfmemtrace_proto tfmemtrace_symbolizer tfmemtrace_tools)
  target_compile_options(${library} PUBLIC -g1 -D_GLIBCXX_ASSERTIONS ${sanitizers})
  target_link_options(${library} PUBLIC ${sanitizers})
endforeach()

# Without optimisation, most of the compiler's time goes to these.
set(headers <algorithm> <filesystem> <fstream> <functional> <map> <memory> <optional> <set> <span>
            <string> <unordered_map> <vector> <fmt/core.h>)
foreach(target tfmemtrace_symbolizer tfmemtrace_tools tfmemtrace_cli)
  target_precompile_headers(${target} PRIVATE ${headers})
endforeach()
