#include "transport/tcp/tcp_link.hpp"

namespace rpcrdma::detail::tcp {
namespace {

/// With `turn_bytes`, these keep one busy connection from having the loop to itself.
constexpr int max_writes_at_once = 40;
constexpr std::size_t max_records_at_once = 128;

}  // namespace

tcp_link::tcp_link(channel_context& context, user& events, result<tcp_socket> socket, std::shared_ptr<account> charged,
                   std::span<const std::byte> preamble)
    : context_{context},
      events_{events},
      preamble_{preamble},
      busy_{context, transport::tcp},
      room_{std::move(charged), memory_use::records, context.event_loop, [this] { poll_.run(); }},
      in_{context.socket_memory.value_or(context.memory), context.memory, context.options.max_message_bytes},
      out_{context.socket_memory.value_or(context.memory)} {
    if (!socket) {
        close(socket.error());
        return;
    }
    socket_ = std::move(*socket);
    connect_timer_ = context.event_loop.make_timer([this] { close(errc::connect_timed_out); });
    connect_timer_->set(context.event_loop.now() + context.options.connect_timeout);
    watch_ = context.event_loop.make_watch(
        socket_.descriptor(), [this](readiness) { guarded(*this, &tcp_link::on_ready, &tcp_link::close); });
    watch_->wait(readiness::writable);
}

std::uint64_t tcp_link::send(const xdr::buffer& message) {
    context_.event_loop.defer(flush_);
    busy_.note(true);
    if (out_.is_mark_started() && message.size() >= small_mark_limit) [[unlikely]] { close(errc::record_too_large); }
    return out_.add(message);
}

void tcp_link::close(std::error_code cause) noexcept {
    if (stage_ == stage::closed) { return; }
    stage_ = stage::closed;
    cause_ = cause;
    poll_.cancel();
    flush_.cancel();
    stall_.cancel();
    idle_.stop();
    room_.withdraw();
    connect_timer_.reset();
    watch_.reset();
    closed_unacknowledged_ = socket_.has_unacknowledged();
    socket_ = {};
    context_.event_loop.defer(finish_closing_);
}

bool tcp_link::has_undelivered() const noexcept {
    return !out_.idle() || (is_open() ? socket_.has_unacknowledged() : closed_unacknowledged_);
}

void tcp_link::look_again() noexcept {
    if (!is_open()) { return; }
    if (socket_.is_broken()) {
        close(socket_.failure());
        return;
    }
    flush_soon();
}

void tcp_link::on_ready() {
    if (stage_ == stage::closed) { return; }
    context_.event_loop.defer(flush_);
    if (stage_ == stage::connecting) {
        open();
        return;
    }
    if (!held_back_ && !input_ended_) { read(); }
    deliver();
}

void tcp_link::open() {
    if (const auto error = socket_.connect_error()) {
        close(error);
        return;
    }
    const socket_address remote = socket_.remote();
    if (remote.size() == 0) {
        close(errc::peer_closed);
        return;
    }
    // An empty socket takes all of it.
    const result<std::size_t> sent = preamble_.empty() ? std::size_t{0} : socket_.write(preamble_);
    if (!sent || *sent != preamble_.size()) {
        close(sent ? errc::out_of_memory : sent.error());
        return;
    }
    connect_timer_.reset();
    socket_.find_dead_peer(context_.options.stall_timeout);
    info_ = {.local = socket_.local().as(transport::tcp),
             .remote = remote.as(transport::tcp),
             .device = "tcp",
             .credits = context_.options.credits,
             .reverse_credits = context_.options.reverse_credits};
    ++counts_.connections;
    stage_ = stage::open;
    events_.on_open();
}

void tcp_link::read() {
    const auto got = socket_.read(in_.prepare());
    if (got) {
        in_.commit(*got);
        bytes_read_ += *got;
        busy_.note(*got > 0);
        if (*got > 0) { context_.note_input(); }
    } else if (got.error() == errc::peer_closed) {
        input_ended_ = true;
    } else {
        close(got.error());
    }
}

void tcp_link::deliver() {
    const std::size_t most =
        busy_.is_polling() ? std::min(max_records_at_once, events_.max_records()) : max_records_at_once;
    for (std::size_t records = 0; is_open();) {
        held_back_ = (records == most && in_.has_unparsed()) || !events_.takes_record();
        if (held_back_) {
            awaits_room_ = false;
            return;
        }
        auto record = in_.next();
        if (!record) {
            close(record.error());
        } else if (*record) {
            ++records;
            events_.on_record(std::move(**record), std::exchange(record_charge_, {}));
            write_if_enough();
        } else if (in_.room_wanted() == 0 || !make_room()) {
            return;
        }
    }
}

/// Returns false if the record has to wait for the ledger.
bool tcp_link::make_room() {
    const bool has_waited = awaits_room_;
    std::optional<charge> more = room_.take(in_.room_wanted() - record_charge_.bytes(), record_charge_.bytes());
    held_back_ = awaits_room_ = !more;
    if (!more) {
        if (!has_waited) { ++counts_.memory_waits; }
        return false;
    }
    record_charge_.add(std::move(*more));
    in_.make_room();
    return true;
}

/// Lets the peer start on what a turn has made so far, unless the socket was full at the last try.
void tcp_link::write_if_enough() {
    const bool is_enough = out_.written() >= tried_until_ && out_.added() - out_.written() >= early_send_bytes;
    if (is_enough && in_.has_unparsed() && is_open()) { write(); }
}

void tcp_link::write() {
    tried_until_ = out_.added();
    const std::uint64_t enough = out_.written() + turn_bytes;
    for (int writes = 0; writes < max_writes_at_once && out_.written() < enough && !out_.idle() && !output_broken_;
         ++writes) {
        const std::span<iovec> memory = out_.batch();
        const auto sent = out_.piped().bytes > 0 ? socket_.write(memory, out_.piped()) : socket_.write(memory);
        if (!sent && sent.error() != errc::peer_closed) { close(sent.error()); }
        // What the peer sent before it left is still to be read, and that will meet the end too.
        output_broken_ = !sent;
        if (!sent || *sent == 0) { return; }
        ++counts_.send_posts;
        out_.on_written(*sent);
    }
}

void tcp_link::flush() {
    if (!is_open()) { return; }
    idle_.note();
    write();
    events_.on_written();
    if (is_open() && input_ended_ && !held_back_) { events_.on_input_ended(); }
    if (!is_open()) { return; }  // That, and giving memory back, run the application's code.
    const bool reads = !input_ended_ && !held_back_;
    if ((output_broken_ && !reads) || (input_ended_ && !held_back_ && !events_.owes_records())) {
        close(errc::peer_closed);
        return;
    }
    stall_.note(!out_.idle() || (reads && in_.is_inside_record()), out_.written() + bytes_read_);

    if (busy_.keeps_polling()) {
        watch_->cancel();
        context_.event_loop.yield_to(poll_);
        return;
    }
    if (held_back_ && !awaits_room_ && events_.takes_record()) {
        context_.event_loop.yield_to(poll_);
        return;
    }
    if (reads) { watch_->wait(readiness::readable); }
    if (!out_.idle() && !output_broken_) { watch_->wait(readiness::writable); }
}

/// Returns whether the socket has to be looked at again, because nothing waits for it.
bool tcp_link::on_tick(bool was_used) noexcept {
    if (!was_used) {
        in_.trim();
        out_.trim();
    }
    events_.on_tick(was_used);
    if (!input_ended_ && !held_back_) { return false; }
    if (input_ended_) { probe_half_closed_peer(); }
    if (socket_.is_broken()) { close(socket_.failure()); }
    return true;
}

/// A peer that has only ended its output looks like one that has gone, until we send something: the host of the second
/// then resets the connection. The first byte of the next reply is known before the reply is.
void tcp_link::probe_half_closed_peer() noexcept {
    if (!out_.idle() || out_.is_mark_started() || context_.options.max_message_bytes > small_mark_limit) { return; }
    const auto sent = socket_.write(std::span{&small_mark_start, 1});
    if (sent && *sent == 1) { out_.on_mark_started(); }
}

}  // namespace rpcrdma::detail::tcp
