#pragma once
/// How a program starts and ends.

#include <chrono>
#include <functional>
#include <string_view>

namespace tools {

/// The project's version, such as "1.0.0".
std::string_view version() noexcept;

/// Runs a program's body and returns its exit status. If the body throws, or memory runs out where nothing can be
/// thrown, it prints the cause and the status is `on_failure`.
int run_program(const char* name, int on_failure, const std::function<int()>& body) noexcept;

/// Takes as many descriptors and as much locked memory as it may.
void raise_limits() noexcept;

/// Raises the limits, and ignores SIGHUP and SIGPIPE. From now on the process is gone within `shutdown_timeout` of
/// SIGINT or SIGTERM, whatever its threads are stuck in. Call it inside run_program(), before any thread starts.
void prepare_to_serve(std::chrono::milliseconds shutdown_timeout) noexcept;

/// Returns once SIGINT or SIGTERM has come.
void wait_for_ending() noexcept;

/// Writes to standard output at once. A server goes on if nobody reads it.
void announce(std::string_view text) noexcept;

}  // namespace tools
