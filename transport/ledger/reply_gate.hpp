#pragma once

#include "transport/ledger/account.hpp"

namespace rpcrdma::detail {

/// Holds back a connection's calls for the sake of the others: for the rest of a turn that has made its quantum of
/// replies, and while the replies that have not left put it over its share.
class reply_gate {
public:
    /// `on_next_turn` runs in the turn after one that has used up its quantum.
    reply_gate(std::shared_ptr<account> of, loop& event_loop, std::function<void()> on_next_turn)
        : loop_{event_loop}, unsent_{std::move(of), memory_use::replies}, next_turn_{std::move(on_next_turn)} {}

    [[nodiscard]] bool is_open() const noexcept { return !next_turn_.pending() && !unsent_.is_over_share(); }

    /// `unsent_bytes` includes this reply.
    void on_reply(std::size_t bytes, std::size_t unsent_bytes) noexcept {
        if (bytes < min_counted_bytes) { return; }
        set_unsent(unsent_bytes);
        made_bytes_ += bytes;
        if (made_bytes_ < turn_bytes) { return; }
        made_bytes_ = 0;
        loop_.yield_to(next_turn_);
    }
    void set_unsent(std::size_t bytes) noexcept { unsent_.set(bytes); }

private:
    /// The credits bound what smaller replies can add up to.
    static constexpr std::size_t min_counted_bytes = 2048;

    loop& loop_;
    level unsent_;
    std::size_t made_bytes_ = 0;
    task next_turn_;
};

}  // namespace rpcrdma::detail
