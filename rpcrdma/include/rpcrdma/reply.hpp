#pragma once

#include <rpcrdma/auth.hpp>
#include <rpcrdma/xdr/message.hpp>

#include <cstdint>
#include <system_error>
#include <utility>

namespace rpcrdma {
namespace detail {
struct reply_access;
}

struct version_range {
    std::uint32_t low = 0;
    std::uint32_t high = 0;

    bool operator==(const version_range&) const = default;
};

/// What a reply says beside its results (RFC 5531, section 9).
struct reply_header {
    std::uint32_t xid = 0;
    opaque_auth verifier = {};
    /// What the server offers, after errc::version_unavailable, wrong_rpc_version or wrong_transport_version.
    version_range versions = {};
    /// The reason for errc::auth_error.
    auth_status auth = auth_status::ok;
};

/// The outcome of a call. After an error the results hold their default value, or what `set_failed(Results&)` makes of
/// that, if their namespace has such a function. Those of NFSv3 and MOUNT then have the status `io`.
/// It owns the memory that views in the results point into; `xdr::bytes` in them also keep theirs alive alone.
template <class Results>
class reply {
public:
    reply() = default;

    /// Returns the error that the call completed with.
    [[nodiscard]] std::error_code error() const noexcept { return error_; }
    explicit operator bool() const noexcept { return !error_; }
    [[nodiscard]] const reply_header& header() const noexcept { return header_; }

    [[nodiscard]] Results& operator*() noexcept { return results_; }
    [[nodiscard]] const Results& operator*() const noexcept { return results_; }
    [[nodiscard]] Results* operator->() noexcept { return &results_; }
    [[nodiscard]] const Results* operator->() const noexcept { return &results_; }

private:
    friend struct detail::reply_access;

    reply(std::error_code error, reply_header&& header, xdr::message&& storage)
        : error_{error}, header_{std::move(header)}, storage_{std::move(storage)} {}

    std::error_code error_;
    reply_header header_;
    xdr::message storage_;
    Results results_{};
};

}  // namespace rpcrdma
