#pragma once

#include "transport/src/channel.hpp"
#include "transport/src/channel_context.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

#include <atomic>
#include <mutex>
#include <thread>

namespace rpcrdma::detail {

class responder;

/// The way from a request or a peer, on any thread, back to its channel. Every request shares it, so it outlives
/// the connection and the server, and answers that come too late end here.
class mailbox : public std::enable_shared_from_this<mailbox> {
public:
    mailbox(const channel_context& context, responder& owner, channel& open, std::uint64_t id)
        : home_{context.home},
          owner_{owner},
          replies_{&open.replies()},
          log_{context.options.log},
          info_{open.info()},
          id_{id},
          max_message_bytes_{context.options.max_message_bytes} {}

    [[nodiscard]] const connection_info& info() const noexcept { return info_; }
    [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
    [[nodiscard]] std::size_t max_message_bytes() const noexcept { return max_message_bytes_; }
    [[nodiscard]] bool is_closed() const noexcept { return closed_.load(std::memory_order_acquire); }
    /// These two inside a handler only.
    [[nodiscard]] responder& owner() const noexcept { return owner_; }
    [[nodiscard]] time_point now() const noexcept { return home_.now(); }
    /// Takes an answered call to its own mailbox, which may end with it. Safe from any thread.
    static void send_home(std::unique_ptr<incoming_call> call) noexcept {
        mailbox& home = *call->home;
        if (call->reply.error() || call->observer || !home.is_inside_handler()) {
            return send_any_home(std::move(call));
        }
        --home.running_;
        home.replies_->answer(std::move(call));
    }
    /// Runs `work` on the loop, with null if the connection has closed by then; or at once with null if it has already.
    /// These two are safe from any thread.
    void visit(std::function<void(responder*)> work);
    void on_close(std::function<void()> event);

    /// On the loop, before a call gets this as its home.
    void prepare();
    /// On the loop: the calls that handlers have, and whose answers have not come.
    [[nodiscard]] std::size_t running() const noexcept { return running_; }

    /// On the loop, when the connection is to close anyway: a dropped call then does not cut the replies to others.
    void stop_closing_for_drops() noexcept { closes_for_drops_ = false; }

    /// On the loop, around a handler. What that thread answers meanwhile goes to the channel with no lock.
    void enter_handler() noexcept {
        ++running_;
        handler_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    }
    void leave_handler() noexcept { handler_thread_.store({}, std::memory_order_relaxed); }
    /// On the loop, before the channel, the log or the loop goes.
    void close() noexcept;

private:
    using call_list = boost::intrusive::slist<incoming_call, boost::intrusive::cache_last<true>>;

    [[nodiscard]] bool is_inside_handler() const noexcept {
        return handler_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id();
    }
    static void send_any_home(std::unique_ptr<incoming_call> call) noexcept;
    void deliver(std::unique_ptr<incoming_call>&& call) noexcept;
    void drain() noexcept;
    void answer(std::unique_ptr<incoming_call>&& call) noexcept;

    loop& home_;
    responder& owner_;
    reply_channel* replies_;  // Changed on the loop, under the lock.
    const log_sink& log_;
    connection_info info_;
    std::uint64_t id_;
    std::size_t max_message_bytes_;
    std::size_t running_ = 0;
    bool closes_for_drops_ = true;
    std::unique_ptr<doorbell> bell_;
    std::atomic<std::thread::id> handler_thread_;
    std::atomic<bool> closed_ = false;
    std::mutex mutex_;
    call_list answered_;
    std::vector<std::function<void()>> close_events_;
};

/// The library's way into a request.
struct request_access {
    static request make(incoming_call* owned) noexcept { return request{owned}; }
    static incoming_call& peek(const request& held) { return held.call(); }
    static incoming_call* release(request&& held) noexcept { return std::exchange(held.call_, nullptr); }
    static std::unique_ptr<incoming_call> take(request&& held) noexcept {
        return std::unique_ptr<incoming_call>{release(std::move(held))};
    }
};

}  // namespace rpcrdma::detail
