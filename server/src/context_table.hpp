#pragma once

#include "transport/gss/established_context.hpp"

#include <map>
#include <mutex>

namespace rpcrdma::detail {

/// A server's RPCSEC_GSS contexts, which belong to no connection. It is safe to use from any thread.
class context_table {
public:
    using entry = gss::established_context;

    explicit context_table(std::size_t max_contexts) noexcept : max_contexts_{max_contexts} {}

    [[nodiscard]] std::shared_ptr<entry> add(std::shared_ptr<gss::context> keys, principal caller, time_point now,
                                             time_point expiry);
    /// Returns null if there is none.
    [[nodiscard]] std::shared_ptr<entry> find(gss::octets handle);
    void erase(gss::octets handle);

private:
    using key = std::array<std::byte, gss::own_handle_bytes>;

    [[nodiscard]] static key key_of(gss::octets handle) noexcept;
    void make_room(time_point now);

    std::size_t max_contexts_;
    std::mutex mutex_;
    std::map<key, std::shared_ptr<entry>> entries_;
};

}  // namespace rpcrdma::detail
