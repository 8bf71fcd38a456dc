#pragma once

#include "transport/rpc/channel.hpp"
#include "transport/rpc/channel_context.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

#include <atomic>
#include <mutex>
#include <thread>

namespace rpcrdma::detail {

class call_sealer;

/// The way from a request or a peer, on any thread, back to its channel. Every request shares the mailbox, so it
/// outlives the connection and the server, and answers that come too late end here.
class mailbox : public std::enable_shared_from_this<mailbox> {
public:
    /// What a `peer` can do with its connection, on the loop.
    class connection {
    public:
        [[nodiscard]] virtual const log_sink& sink() const noexcept = 0;
        virtual void close() noexcept = 0;
        /// After an error the caller runs the callback's `on_done`.
        [[nodiscard]] virtual std::error_code call_back(const std::shared_ptr<callback>& made) noexcept = 0;
        /// See request::reserve(). After an exception the caller still has `call`.
        virtual void reserve(request& call, std::size_t bytes, request_handler& then) = 0;

        /// What protects the callbacks that start from now on, or null.
        std::shared_ptr<call_sealer> callback_sealer;

    protected:
        ~connection() = default;
    };

    mailbox(const channel_context& context, connection& owner, channel& open, std::uint64_t id)
        : loop_{context.event_loop},
          owner_{owner},
          replies_{&open.replies()},
          log_{context.options.log},
          latencies_{context.latencies},
          memory_{context.memory},
          pipes_{context.pipes},
          info_{open.info()},
          id_{id},
          executor_index_{context.executor_index},
          max_message_bytes_{context.options.max_message_bytes} {}

    /// Returns the mailbox of a call that has gone to a handler.
    static mailbox& of(const incoming_call& call) noexcept { return *static_cast<mailbox*>(call.reply_to.get()); }

    // These are safe from any thread.

    /// Takes an answered call back to its channel: at once from inside its connection's handler, and else through a
    /// queue that wakes the loop. The mailbox may end with the call.
    static void return_call(std::unique_ptr<incoming_call> call) noexcept {
        if (call->reply.error() || call->observer || call->notice || call->sealer) [[unlikely]] { seal_reply(*call); }
        mailbox& box = of(*call);
        if (box.is_inside_handler()) {
            box.deliver(std::move(call));
        } else {
            box.enqueue(std::move(call));
        }
    }
    /// Runs `work` on the loop, with null if the connection has closed by then; or at once with null if it has already.
    void visit(std::function<void(connection*)> work);
    void on_close(std::function<void()> event);
    void on_backchannel_down(std::function<void(std::error_code)> event);
    [[nodiscard]] std::error_code backchannel_error() noexcept;
    /// See request::set_user_data(). The plain pointer is for those who have a request, or are on the loop.
    void set_user_data(std::shared_ptr<void> data);
    [[nodiscard]] void* user_data() const noexcept { return user_pointer_.load(std::memory_order_acquire); }
    [[nodiscard]] std::shared_ptr<void> shared_user_data() noexcept;
    [[nodiscard]] std::size_t executor_index() const noexcept { return executor_index_; }
    [[nodiscard]] const connection_info& info() const noexcept { return info_; }
    [[nodiscard]] const xdr::pool& memory() const noexcept { return memory_; }
    /// Returns null unless the connection's socket can take data that we have not seen.
    [[nodiscard]] std::shared_ptr<pipe_share> pipes() {
        if (info_.remote.scheme == transport::verbs || info_.crc) { return nullptr; }
        return {shared_from_this(), &pipes_};
    }
    [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
    [[nodiscard]] std::size_t max_message_bytes() const noexcept { return max_message_bytes_; }
    [[nodiscard]] bool is_closed() const noexcept { return closed_.load(std::memory_order_acquire); }
    [[nodiscard]] bool is_inside_handler() const noexcept {
        return handler_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id();
    }

    // These are for the loop's thread alone.

    /// These two are good only while the mailbox is open.
    [[nodiscard]] connection& owner() const noexcept { return owner_; }
    [[nodiscard]] time_point now() const noexcept { return loop_.now(); }
    /// See loop::run_blocking(). The mailbox is open.
    void run_blocking(std::function<void()> work, std::function<void()> done) {
        loop_.run_blocking(std::move(work), std::move(done));
    }
    /// Call this before the mailbox is given to a call.
    void prepare();
    /// Call this as a call goes to its handler.
    void on_start(incoming_call& call) noexcept {
        ++running_;
        if (latencies_ != nullptr) [[unlikely]] { call.started = loop_.now(); }
    }
    /// Counts the calls that handlers have, and whose answers have not come.
    [[nodiscard]] std::size_t running() const noexcept { return running_; }
    /// Call this when the connection is to close anyway. A dropped call then does not cut the replies to others.
    void stop_closing_for_drops() noexcept { closes_for_drops_ = false; }
    /// These go around a handler. What its thread answers meanwhile goes to the channel with no lock.
    void enter_handler() noexcept { handler_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed); }
    void leave_handler() noexcept { handler_thread_.store({}, std::memory_order_relaxed); }
    /// Notes what the end of a callback says of the backchannel.
    void on_callback_ended(std::error_code outcome) noexcept;
    /// Call this before the channel, the log or the loop goes.
    void close() noexcept;

private:
    using call_list = boost::intrusive::slist<incoming_call, boost::intrusive::cache_last<true>>;

    static void seal_reply(incoming_call& call) noexcept;
    void enqueue(std::unique_ptr<incoming_call>&& call) noexcept;
    void deliver_queued() noexcept;
    void forget_calls(std::size_t count) noexcept;
    void report_backchannel(std::error_code state) noexcept;
    void deliver(std::unique_ptr<incoming_call>&& call) noexcept {
        --running_;
        if (!closes_for_drops_ && call->dropped == errc::request_dropped) { return; }
        if (call->encoding_error) [[unlikely]] { log_encoding_error(*call); }
        if (latencies_ != nullptr) [[unlikely]] { record_latency(*call); }
        replies_->answer(std::move(call));
    }
    void log_encoding_error(const incoming_call& call) const noexcept;
    void record_latency(const incoming_call& call) const noexcept;

    loop& loop_;
    connection& owner_;
    reply_channel* replies_;  // It changes on the loop, under the lock.
    const log_sink& log_;
    latency_table* latencies_;
    xdr::pool memory_;
    pipe_share pipes_;
    connection_info info_;
    std::uint64_t id_;
    std::size_t executor_index_;
    std::size_t max_message_bytes_;
    std::size_t running_ = 0;
    bool closes_for_drops_ = true;
    std::unique_ptr<wakeup> wakeup_;
    std::atomic<std::thread::id> handler_thread_;
    std::atomic<bool> closed_ = false;
    std::mutex mutex_;
    call_list answered_;
    std::vector<std::function<void()>> close_events_;
    std::vector<std::function<void(std::error_code)>> backchannel_events_;
    std::error_code backchannel_error_;
    std::shared_ptr<void> user_data_;
    std::atomic<void*> user_pointer_ = nullptr;
    /// Once the mailbox has closed, this counts the calls that are still out, and close() itself.
    std::size_t still_out_ = 0;
};

/// The library's way into a request.
struct request_access {
    static request make(incoming_call* owned) noexcept { return request{owned}; }
    static incoming_call& peek(const request& held) { return held.call(); }
    /// For a request that the library has kept, and so knows to be unanswered.
    static incoming_call& peek_kept(const request& kept) noexcept { return *kept.call_; }
    static incoming_call* release(request&& held) noexcept { return std::exchange(held.call_, nullptr); }
    static std::unique_ptr<incoming_call> take(request&& held) noexcept {
        return std::unique_ptr<incoming_call>{release(std::move(held))};
    }
};

}  // namespace rpcrdma::detail
