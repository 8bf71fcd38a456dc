#pragma once

#include "transport/src/channel.hpp"
#include "transport/src/loop.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

#include <atomic>
#include <mutex>
#include <thread>

namespace rpcrdma::detail {

/// The way from an answered request, on any thread, back to its channel. Every request shares it, so it outlives
/// the connection and the server, and answers that come too late end here.
class mailbox : public std::enable_shared_from_this<mailbox> {
public:
    mailbox(loop& home, reply_channel& replies, connection_info info, const log_sink& log) noexcept
        : home_{home}, replies_{&replies}, log_{log}, info_{std::move(info)} {}

    [[nodiscard]] const connection_info& info() const noexcept { return info_; }
    /// Inside a handler only.
    [[nodiscard]] time_point now() const noexcept { return home_.now(); }
    /// Takes an answered call to its own mailbox, which may end with it. Safe from any thread.
    static void send_home(std::unique_ptr<incoming_call> call) noexcept;

    /// On the loop, around a handler. What that thread answers meanwhile goes to the channel with no lock.
    void enter_handler() noexcept { handler_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed); }
    void leave_handler() noexcept { handler_thread_.store({}, std::memory_order_relaxed); }
    /// On the loop, before the channel, the log or the loop goes.
    void close() noexcept;

private:
    using call_list = boost::intrusive::slist<incoming_call, boost::intrusive::cache_last<true>>;

    void deliver(std::unique_ptr<incoming_call> call) noexcept;
    void drain() noexcept;
    void answer(std::unique_ptr<incoming_call> call) const noexcept;

    loop& home_;
    reply_channel* replies_;  // Changed on the loop, under the lock.
    const log_sink& log_;
    connection_info info_;
    std::atomic<std::thread::id> handler_thread_;
    std::mutex mutex_;
    call_list answered_;
    bool drain_posted_ = false;
};

/// The library's way into a request.
struct request_access {
    static incoming_call& peek(const request& held) { return held.call(); }
    static std::unique_ptr<incoming_call> take(request&& held) noexcept {
        return std::unique_ptr<incoming_call>{std::exchange(held.call_, nullptr)};
    }
};

}  // namespace rpcrdma::detail
