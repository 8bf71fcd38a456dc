#pragma once

#include "transport/ledger/account.hpp"
#include "transport/loop/stall_timer.hpp"
#include "transport/net/tcp_socket.hpp"
#include "transport/rpc/channel_context.hpp"
#include "transport/rpc/poll_timer.hpp"
#include "transport/support/guard.hpp"
#include "transport/tcp/record_reader.hpp"
#include "transport/tcp/record_writer.hpp"

namespace rpcrdma::detail::tcp {

/// Carries records on a socket. It connects, writes once for each turn, and closes in two steps as an RDMA link does.
class tcp_link {
public:
    class user {
    public:
        virtual void on_open() = 0;
        /// While this is false, the socket is left unread, and TCP holds the peer back.
        [[nodiscard]] virtual bool takes_record() const noexcept = 0;
        /// How many records the next turn should have at most, while the link polls.
        [[nodiscard]] virtual std::size_t max_records() const noexcept = 0;
        /// A peer that has only ended its output is kept until this is false.
        [[nodiscard]] virtual bool owes_records() const noexcept = 0;
        /// A large record comes with what it holds in the ledger.
        virtual void on_record(xdr::bytes record, charge&& held) = 0;
        /// This is called at each flush, after the write.
        virtual void on_written() noexcept = 0;
        /// See idle_timer.
        virtual void on_tick(bool was_used) noexcept = 0;
        /// This is called at each flush once the peer's output has ended, and its last record has been delivered.
        virtual void on_input_ended() = 0;
        /// This callback may destroy the link.
        virtual void on_closed(std::error_code cause) noexcept = 0;

    protected:
        ~user() = default;
    };

    /// The socket may be connecting still. An error in its place comes through `events`. A client has no account.
    tcp_link(channel_context& context, user& events, result<tcp_socket> socket, std::shared_ptr<account> charged,
             std::span<const std::byte> preamble);
    tcp_link(const tcp_link&) = delete;
    tcp_link& operator=(const tcp_link&) = delete;

    [[nodiscard]] bool is_open() const noexcept { return stage_ == stage::open; }
    [[nodiscard]] counters& counts() noexcept { return counts_; }
    [[nodiscard]] const counters& counts() const noexcept { return counts_; }
    [[nodiscard]] const connection_info& info() const noexcept { return info_; }
    [[nodiscard]] const record_writer& out() const noexcept { return out_; }
    /// Queues a record, which leaves at the end of the turn. Returns what record_writer::add() does.
    std::uint64_t send(const xdr::buffer& message);
    void close(std::error_code cause) noexcept;

    /// Returns whether the peer's host may lack something that was sent, or did when the link closed.
    [[nodiscard]] bool has_undelivered() const noexcept;
    [[nodiscard]] std::optional<std::uint64_t> awaited_progress() const noexcept { return stall_.awaited(); }
    /// Asks the user again what it takes and owes.
    void flush_soon() noexcept {
        if (is_open()) { context_.event_loop.defer(flush_); }
    }
    /// Does that, and also notices a reset that a link which is not reading would miss.
    void look_again() noexcept;
    void end_output() const noexcept { socket_.end_output(); }

private:
    enum class stage : std::uint8_t { connecting, open, closed };

    void on_ready();
    void open();
    void read();
    void deliver();
    [[nodiscard]] bool make_room();
    void write_if_enough();
    void write();
    void flush();
    [[nodiscard]] bool on_tick(bool was_used) noexcept;
    void probe_half_closed_peer() noexcept;

    channel_context& context_;
    user& events_;
    std::span<const std::byte> preamble_;
    stage stage_ = stage::connecting;
    bool input_ended_ = false;
    bool output_broken_ = false;
    bool closed_unacknowledged_ = false;
    /// Whole records may be waiting in the reader.
    bool held_back_ = false;
    /// The link is held back by the ledger, which will give it its turn.
    bool awaits_room_ = false;
    poll_timer busy_;
    std::error_code cause_;
    connection_info info_;
    counters counts_;
    charge record_charge_;
    claim room_;
    record_reader in_;
    record_writer out_;
    tcp_socket socket_;
    std::unique_ptr<watch> watch_;
    std::unique_ptr<timer> connect_timer_;
    std::uint64_t bytes_read_ = 0;
    /// Where the output ended at the last write.
    std::uint64_t tried_until_ = 0;
    stall_timer stall_{context_.event_loop, context_.options.stall_timeout, [this] { close(errc::peer_stalled); }};
    idle_timer idle_{context_.event_loop, [this](bool was_used) { return on_tick(was_used); }};
    task poll_{[this] { guarded(*this, &tcp_link::on_ready, &tcp_link::close); }};
    task flush_{[this] { guarded(*this, &tcp_link::flush, &tcp_link::close); }};
    task finish_closing_{[this] {
        out_.clear();
        events_.on_closed(cause_);
    }};
};

}  // namespace rpcrdma::detail::tcp
