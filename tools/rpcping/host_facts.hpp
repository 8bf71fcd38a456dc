#pragma once
/// What `rpcping devices` and `rpcping doctor` learn of this host.

#include <rpcrdma/address.hpp>
#include <rpcrdma/devices.hpp>

#include <boost/json/object.hpp>

#include <map>
#include <optional>

namespace rpcping {

/// What one connection's 1 MiB calls need with the default options.
inline constexpr std::uint64_t enough_locked_bytes = 8 << 20;

struct host_facts {
    std::vector<rpcrdma::device_info> devices = {};
    std::error_code devices_error = {};
    /// RLIMIT_MEMLOCK, or empty if there is no limit.
    std::optional<std::uint64_t> max_locked_bytes = {};
    /// The process has CAP_IPC_LOCK.
    bool ignores_lock_limit = false;
    std::uint64_t max_descriptors = 0;
    std::map<std::string, std::uint32_t> interface_mtus = {};
    /// The least time that it took to copy 64 KiB.
    std::chrono::nanoseconds copy_time{0};
    std::string kernel = {};
};

host_facts gather_host_facts();
/// Returns the address from which the kernel would reach `server`. It sends nothing, but may look a name up.
rpcrdma::result<std::string> source_for(const rpcrdma::address& server);

/// Whether this host has the address.
bool is_own(const std::string& host);

/// Has the keys `devices`, `max_locked_bytes` and `error`.
boost::json::object json_of(const host_facts& host);

}  // namespace rpcping
