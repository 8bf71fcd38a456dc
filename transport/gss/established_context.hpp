#pragma once

#include "transport/gss/messages.hpp"
#include "transport/gss/sequence_window.hpp"
#include "transport/loop/loop.hpp"

#include <atomic>
#include <mutex>

namespace rpcrdma::detail::gss {

/// Callbacks number their calls from here, and our client's calls stay below. Both directions sign with one key, so
/// the arguments of a call could otherwise pass for the results of a callback with the same number.
inline constexpr std::uint32_t first_callback_sequence = max_sequence / 2;

/// A context as either end holds it. Callbacks use it too, with sequence numbers of their own (RFC 5661, section
/// 18.36.3). It is safe to use from any thread.
class established_context {
public:
    established_context(std::shared_ptr<context> made, xdr::bytes name, principal other, time_point end,
                        std::uint32_t first_sequence) noexcept
        : keys{std::move(made)},
          handle{std::move(name)},
          other_end{std::move(other)},
          expiry{end},
          next_sequence{first_sequence} {}

    /// See sequence_window::admit().
    [[nodiscard]] bool admit(std::uint32_t sequence, time_point now) {
        const std::lock_guard lock{mutex_};
        const bool is_new = window_.admit(sequence);
        if (is_new) { last_use = now; }
        return is_new;
    }

    const std::shared_ptr<context> keys;
    const xdr::bytes handle;
    const principal other_end;
    const time_point expiry;
    /// Of the calls that this end makes. It is wide, so that it never comes round.
    std::atomic<std::uint64_t> next_sequence;
    std::atomic<time_point> last_use;

private:
    std::mutex mutex_;
    sequence_window window_;
};

}  // namespace rpcrdma::detail::gss
