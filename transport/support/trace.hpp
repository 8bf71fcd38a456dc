#pragma once
/// USDT probes of the provider `rpcrdma`, which docs/diagnostics.md lists. Each is one NOP until a tracer attaches.

#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#define RPCRDMA_TRACE(name, first, second) STAP_PROBE2(rpcrdma, name, first, second)
#define RPCRDMA_TRACE_3(name, first, second, third) STAP_PROBE3(rpcrdma, name, first, second, third)
#else
#define RPCRDMA_TRACE(name, first, second) static_cast<void>(0)
#define RPCRDMA_TRACE_3(name, first, second, third) static_cast<void>(0)
#endif
