#pragma once
/// What the programs write to standard error. Each line starts with the program's name.

#include <rpcrdma/options.hpp>

#include <string>

namespace tools {

/// Writes one line, or drops it if standard error is full or closed. It allocates nothing, and is async-signal-safe.
void complain(std::string_view program, std::string_view line, std::string_view ending = {}) noexcept;

/// The library's message, with the flag in place of each option that it names: --max-pool-bytes for max_pool_bytes.
std::string with_flags(std::string_view message);

/// For the library: prints warnings and errors, at most 20 a second, so that no peer can fill a disk with them.
rpcrdma::log_sink trouble_log(const char* program);

/// For a program's own notices, such as mounts: prints `info` too, from a ration of its own.
rpcrdma::log_sink notice_log(const char* program);

}  // namespace tools
