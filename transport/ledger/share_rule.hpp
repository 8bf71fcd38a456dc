#pragma once
/// Decides whether a client may have more of a memory that all share. docs/sharing.md explains it to operators.
///
/// A host may hold as much as is left for the others, so its share shrinks as they come (the dynamic threshold of
/// Choudhury and Hahne). The last quarter is the reserve, which goes only to hosts that hold next to nothing.

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace rpcrdma::detail {

/// What the reserve gives one host: a READ or WRITE of 1 MiB, with its headers and some small calls.
inline constexpr std::size_t assured_bytes = 1536 * 1024;

/// The bytes that stand against a claim. Each includes the next.
struct holdings {
    std::size_t server = 0;
    std::size_t host = 0;
    std::size_t connection = 0;
};

/// These are in the order of how much they hold up other claims.
enum class verdict : std::uint8_t {
    granted,
    over_share,  ///< It waits, and others may pass.
    too_large,   ///< It waits until enough is free at once. Meanwhile later claims get only what is assured.
    starved,     ///< Even what is assured is not there. Nobody passes.
};

class share_rule {
public:
    explicit share_rule(std::size_t limit) noexcept : limit_{limit} {}

    [[nodiscard]] std::size_t limit() const noexcept { return limit_; }

    /// Whether a host or connection that holds `held` stays within what is assured.
    [[nodiscard]] bool is_modest(std::size_t held, std::size_t size) const noexcept {
        return size <= assured_bytes &&
               (held == 0 || held + size <= std::min(assured_bytes, reserve() / assured_hosts));
    }
    /// Whether the claim fits only in a host that holds nothing else.
    [[nodiscard]] bool exceeds_any_share(std::size_t size) const noexcept { return size > (limit_ - reserve()) / 2; }

    /// `ahead` is the worst verdict among the earlier claims that still wait.
    [[nodiscard]] verdict judge(const holdings& held, std::size_t size,
                                verdict ahead = verdict::granted) const noexcept {
        if (ahead == verdict::starved) { return verdict::over_share; }
        if (held.server == 0) { return verdict::granted; }  // What can never fit goes alone.
        const std::size_t free = limit_ - std::min(held.server, limit_);
        if (is_modest(held.host, size)) { return size <= free ? verdict::granted : verdict::starved; }
        if (ahead == verdict::too_large) { return verdict::over_share; }

        const std::size_t common = free - std::min(free, reserve());
        if (size > assured_bytes && held.host <= assured_bytes) {
            return size <= common ? verdict::granted : verdict::too_large;
        }
        // The wider share keeps a host's other connections moving while some of them stall.
        const std::size_t share = is_modest(held.connection, size) ? 2 * common : common;
        return size <= common && held.host + size <= share ? verdict::granted : verdict::over_share;
    }

private:
    /// A smaller reserve gives each host one claim at a time, so that it lasts for as many as it can.
    static constexpr std::size_t assured_hosts = 128;

    [[nodiscard]] std::size_t reserve() const noexcept { return limit_ / 4; }

    std::size_t limit_;
};

}  // namespace rpcrdma::detail
