#include "transport/support/option_checks.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace {

constexpr std::uint32_t largest_message_bytes = 1U << 30U;
/// Room for a batch of Receives and a block for Sends, at the smallest thresholds.
constexpr std::size_t min_pool_bytes = 256 * 1024;

void check(bool in_range, errc code, const char* name) {
    if (!in_range) { throw std::system_error{code, name}; }
}

bool is_threshold(std::uint32_t bytes) noexcept {
    return bytes >= min_inline_threshold && bytes <= max_inline_threshold;
}

}  // namespace

void check_limit(bool in_range, const char* name) { check(in_range, errc::bad_limit, name); }

void check_options(const connection_options& options) {
    check(options.credits >= 1 && options.credits <= max_credits, errc::bad_credits, "credits");
    check(options.reverse_credits >= 1 && options.reverse_credits <= max_credits, errc::bad_credits, "reverse_credits");
    check_limit(options.stall_timeout.count() > 0 && options.stall_timeout <= max_timeout, "stall_timeout");
    check(is_threshold(options.inline_send_bytes), errc::bad_threshold, "inline_send_bytes");
    check(is_threshold(options.inline_receive_bytes), errc::bad_threshold, "inline_receive_bytes");
    check_limit(options.max_inline_data <= max_inline_threshold, "max_inline_data");
    check_limit(options.max_message_bytes >= min_inline_threshold && options.max_message_bytes <= largest_message_bytes,
                "max_message_bytes");
    check_limit(options.max_pool_bytes >= min_pool_bytes, "max_pool_bytes");
    check_limit(options.max_pinned_bytes >= min_pool_bytes, "max_pinned_bytes");
    check_limit(options.busy_poll.count() >= 0 && options.busy_poll <= max_timeout, "busy_poll");
    check_limit(options.connect_timeout.count() > 0 && options.connect_timeout <= max_timeout, "connect_timeout");

    const fabric_options& fabric = options.fabric;
    check_limit(fabric.ack_timeout.count() >= 0 && fabric.ack_timeout <= std::chrono::hours{1}, "ack_timeout");
    check_limit(fabric.retries <= max_retries, "retries");
    check_limit(fabric.rnr_retries <= max_retries, "rnr_retries");
    check_limit(fabric.read_depth <= max_read_depth, "read_depth");
}

}  // namespace rpcrdma::detail
