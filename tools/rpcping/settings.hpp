#pragma once

#include "tools/common/server_limits.hpp"

#include <rpcrdma/address.hpp>
#include <rpcrdma/options.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rpcping {

enum class operation : std::uint8_t { null, echo, read, write, long_echo, getattr, lookup };

/// The values of --op, indexed by operation.
inline constexpr std::array<std::string_view, 7> operation_names{"null", "echo",    "read",  "write",
                                                                 "long", "getattr", "lookup"};

constexpr std::string_view name_of(operation op) noexcept { return operation_names[static_cast<std::size_t>(op)]; }

inline constexpr std::uint32_t max_depth = 65536;
/// With its headers it stays within a server's default limit.
inline constexpr std::uint32_t max_size = 15 << 20;

struct nfs_settings {
    std::string export_path;
    /// Where MOUNT is. Without a port, that host's rpcbind is asked.
    std::string mount_host;
    std::optional<std::uint16_t> mount_port;
    /// Paths below the export, with single slashes between their names. An empty one is the export itself.
    std::vector<std::string> files;
    /// How much of the file READ and WRITE go round.
    std::optional<std::uint64_t> file_size;
    /// These replace the process's own in AUTH_SYS.
    std::optional<std::uint32_t> uid;
    std::optional<std::uint32_t> gid;
    bool stable = false;
};

enum class sweep_axis : std::uint8_t { size, depth };

/// Who chose the points. The usual ones give way to a server's limits, and nothing is added to a list.
enum class sweep_points : std::uint8_t { usual, range, list };

struct sweep_settings {
    sweep_axis axis = sweep_axis::size;
    sweep_points chosen = sweep_points::usual;
    /// They ascend, and there is at least one.
    std::vector<std::uint32_t> points;
};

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
    bool omits_write_pad = false;
    rpcrdma::client_security security;
    /// With this, `op` is a call of NFSv3 and not of the ping program.
    std::optional<nfs_settings> nfs;
    std::optional<sweep_settings> sweep;

    [[nodiscard]] bool moves_data() const noexcept {
        return op != operation::null && op != operation::getattr && op != operation::lookup;
    }
    [[nodiscard]] bool sweeps(sweep_axis axis) const noexcept { return sweep && sweep->axis == axis; }
    [[nodiscard]] bool has_rails() const noexcept { return !also.empty() || sources.size() > 1; }
    /// The payload of one call and its reply together.
    [[nodiscard]] std::uint64_t bytes_per_call() const noexcept {
        if (!moves_data()) { return 0; }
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
