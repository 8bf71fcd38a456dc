#pragma once

#include "transport/gss/mechanism.hpp"
#include "transport/gss/sequence_window.hpp"
#include "transport/loop/loop.hpp"

#include <map>
#include <mutex>

namespace rpcrdma::detail {

/// A server's RPCSEC_GSS contexts, which belong to no connection. It is safe to use from any thread.
class context_table {
public:
    struct entry {
        std::shared_ptr<gss::context> keys;
        principal caller;
        time_point expiry;
        /// The table's lock guards these two.
        time_point last_use;
        gss::sequence_window window = {};
    };

    explicit context_table(std::size_t max_contexts) noexcept : max_contexts_{max_contexts} {}

    /// Returns its handle.
    [[nodiscard]] xdr::bytes add(std::shared_ptr<entry> made);
    /// Returns null if there is none.
    [[nodiscard]] std::shared_ptr<entry> find(gss::octets handle);
    void erase(gss::octets handle);
    /// See sequence_window::admit().
    [[nodiscard]] bool admit(entry& used, std::uint32_t sequence, time_point now);

private:
    /// It is random, so that a client of an earlier server finds none.
    using key = std::array<std::byte, 16>;

    [[nodiscard]] static key key_of(gss::octets handle) noexcept;
    void make_room(time_point now);

    std::size_t max_contexts_;
    std::mutex mutex_;
    std::map<key, std::shared_ptr<entry>> entries_;
};

}  // namespace rpcrdma::detail
