#pragma once

#include "transport/c_api/errors.hpp"

#include <rpcrdma/binding.h>
#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

#include <array>
#include <map>
#include <set>
#include <vector>

namespace rpcrdma::detail::c {

/// The DDP-eligible items and the reply bound of one procedure, for the libtirpc API.
struct binding {
    std::vector<std::size_t> arguments;
    std::vector<std::size_t> results;
    rpcrdma_bound bound = nullptr;
};

/// The bindings by program, version and procedure.
using binding_table = std::map<std::array<std::uint32_t, 3>, binding>;

}  // namespace rpcrdma::detail::c

/// The options that were set. Clients and servers each read their own from it.
struct rpcrdma_options {
    /// Leaves `to` alone if the option is not set. Throws std::system_error if the value does not fit it.
    template <class Value>
    void read(rpcrdma_option name, Value& to, const char* called) const {
        if constexpr (requires { to.count(); }) {
            to = Value{static_cast<Value::rep>(number(name, to.count(), INT64_MAX, called))};
        } else {
            to = static_cast<Value>(number(name, to, std::numeric_limits<Value>::max(), called));
        }
    }
    [[nodiscard]] rpcrdma::connection_options connection() const;

    std::map<int, std::uint64_t> numbers;
    rpcrdma::log_sink log;
    std::function<bool(const rpcrdma::connection_info&)> admit;
    rpcrdma::chunk_placer place_chunk;
    rpcrdma::chunk_scatterer scatter_chunk;
    std::function<bool(const rpcrdma::address&)> is_proxy;
    rpcrdma::detail::c::binding_table bindings;
    /// By program, version and procedure.
    std::set<std::array<std::uint32_t, 3>> cached;
    std::vector<std::string> sources;
    std::vector<rpcrdma::address> further_servers;
    rpcrdma::server_security as_server;
    rpcrdma::client_security as_client;

private:
    [[nodiscard]] std::uint64_t number(rpcrdma_option name, std::uint64_t otherwise, std::uint64_t most,
                                       const char* called) const;
};
