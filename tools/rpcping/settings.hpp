#pragma once

#include "tools/common/server_limits.hpp"

#include <rpcrdma/address.hpp>
#include <rpcrdma/options.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rpcping {

enum class operation : std::uint8_t { null, echo, read, write, long_echo };

/// The values of --op, indexed by operation.
inline constexpr std::array<std::string_view, 5> operation_names{"null", "echo", "read", "write", "long"};

struct call_settings {
    rpcrdma::address server;
    /// The server's other addresses, and ours to connect from.
    std::vector<rpcrdma::address> also;
    std::vector<std::string> sources;
    rpcrdma::connection_options connection;
    std::uint32_t program = 100003;
    std::uint32_t version = 3;
    /// The procedure of `null`, which sends no arguments and expects no results.
    std::uint32_t procedure = 0;
    operation op = operation::null;
    std::uint32_t size = 4096;
    /// These three are per thread.
    std::uint64_t count = 500;
    std::uint32_t depth = 1;
    std::uint32_t connections = 1;
    std::uint32_t threads = 1;
    /// If set, it replaces the count.
    std::optional<std::chrono::milliseconds> duration;
    std::chrono::milliseconds timeout{10'000};
    bool verify = false;
    bool json = false;
    bool rpcbind = false;
    rpcrdma::client_security security;

    /// The payload of one call and its reply together.
    [[nodiscard]] std::uint64_t bytes_per_call() const noexcept {
        if (op == operation::null) { return 0; }
        return op == operation::read || op == operation::write ? size : 2 * std::uint64_t{size};
    }
};

struct serve_settings {
    rpcrdma::address local;
    rpcrdma::connection_options connection;
    tools::server_limits limits;
    tools::allow_list allowed;
    rpcrdma::server_security security;
    std::uint32_t threads = 1;
    bool rpcbind = false;
};

struct devices_settings {
    bool json = false;
};

struct doctor_settings {
    std::optional<rpcrdma::address> server;
    std::vector<std::string> sources;
    rpcrdma::connection_options connection;
    bool json = false;
};

inline constexpr int exit_failed = 1;

/// Each returns the exit status.
int run_calls(call_settings settings);
int run_server(const serve_settings& settings);
int show_devices(const devices_settings& settings);
int run_doctor(const doctor_settings& settings);

}  // namespace rpcping
