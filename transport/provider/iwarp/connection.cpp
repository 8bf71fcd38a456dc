#include "transport/provider/iwarp/connection.hpp"

#include "transport/provider/iwarp/rejection.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail::iwarp {
namespace {

using namespace std::chrono_literals;

/// siw can overlook the first frames after its MPA Reply until more bytes come, so a silent responder is sent empty
/// Writes, after waits that grow fourfold.
constexpr duration first_nudge_delay = 50ms;
constexpr int max_nudges = 4;
constexpr duration linger_limit = 1s;
/// With `turn_bytes`, this keeps one busy connection from having the loop to itself. A piped frame is a write of its
/// own.
constexpr int max_writes_at_once = 40;

}  // namespace

connection::connection(loop& event_loop, observer& events, result<tcp_socket> socket, side role,
                       const socket_options& options)
    : loop_{event_loop}, events_{events}, role_{role}, options_{options} {
    if (!socket) {
        fail(socket.error());
        return;
    }
    socket_ = std::move(*socket);
    watch_ = event_loop.make_watch(
        socket_.descriptor(), [this](readiness) { guarded(*this, &connection::on_socket_ready, &connection::fail); });
    timer_ = event_loop.make_timer([this] { guarded(*this, &connection::on_timer, &connection::fail); });
    if (role == side::responder) { stage_ = stage::startup_frame; }
    watch_->wait(role == side::responder ? readiness::readable : readiness::writable);
}

const capabilities& connection::caps() const noexcept {
    static const capabilities software{.device = "tcp",
                                       .max_queue_depth = 1U << 20U,
                                       .max_completions = 1U << 21U,
                                       .needs_lkeys = false,
                                       .registration = {.revokes_at_once = true, .takes_invalidation = true},
                                       .sends_invalidation = true,
                                       .tracks_delivery = true,
                                       .finds_dead_peer = true,
                                       .completes_at_peer = false};
    return software;
}

result<queue_sizes> connection::create_queues(const queue_sizes& wanted) {
    queue_sizes granted = wanted;
    granted.gather_depth = std::clamp(wanted.gather_depth, 1U, max_gather_depth);
    granted.inline_bytes = 0;  // There is no device whose fetch it would save.
    granted.shared_receives = 0;
    return granted;
}

std::error_code connection::establish(std::span<const std::byte> private_data) {
    if (stage_ != stage::resolved) { return failure_; }
    ours_ = role_ == side::initiator ? make_request(options_.crc) : make_reply(theirs_, options_.crc);
    ours_.private_data.assign(private_data.begin(), private_data.end());
    if (const auto error = send_startup_frame(ours_)) { return error; }
    if (role_ == side::initiator) {
        stage_ = stage::startup_frame;
        watch_->wait(readiness::readable);
    } else {
        stage_ = stage::accepted;
        loop_.defer(pending_event_);
    }
    return {};
}

std::error_code connection::deregister(const remote_mr& registered) noexcept {
    tagged_buffer& buffer = *stags_.find(registered.index);
    if (stage_ == stage::open && stream_->uses(buffer)) { terminate(fault::revoked_in_use); }
    stags_.remove(buffer);
    return {};
}

std::error_code connection::post(std::span<const work_request> chain) {
    if (stage_ != stage::open) { return {}; }
    const bool has_backlog = stream_->wants_to_write();  // poll() writes that, and a turn has only one quantum.
    for (const work_request& work : chain) { stream_->post(work); }
    if (!has_backlog) { write_frames(); }
    if (role_ == side::initiator && nudges_ == 0) [[unlikely]] {
        ++nudges_;
        timer_->set(loop_.now() + first_nudge_delay);
    }
    if (armed_) { watch_for_work(); }
    return {};
}

std::error_code connection::post_receives(std::span<const receive_request> batch) {
    if (!stream_) {
        early_receives_.insert(early_receives_.end(), batch.begin(), batch.end());
        return {};
    }
    for (const receive_request& buffer : batch) { stream_->post_receive(buffer); }
    return {};
}

std::size_t connection::poll(std::span<completion> out) {
    if (stage_ == stage::open) {
        if (!stream_->has_completions()) { read_frames(); }
        write_frames();
    }
    return stream_->take_completions(out);
}

void connection::arm() {
    armed_ = true;
    watch_for_work();
}

void connection::disarm() noexcept {
    armed_ = false;
    if (stage_ == stage::open) { watch_->cancel(); }
}

bool connection::has_undelivered() const noexcept {
    return closed_unacknowledged_ || (stream_ && stream_->wants_to_write()) || socket_.has_unacknowledged();
}

void connection::end_output() noexcept {
    output_broken_ = true;
    socket_.end_output();
}

void connection::close() noexcept {
    if (stage_ == stage::resolved && role_ == side::responder) { reject(socket_, theirs_); }
    if (socket_.is_open()) { closed_unacknowledged_ = socket_.has_unacknowledged(); }
    stage_ = stage::over;
    pending_event_.cancel();
    timer_.reset();
    watch_.reset();
    socket_ = {};
}

void connection::on_socket_ready() {
    switch (stage_) {
    case stage::connecting: finish_connecting(); return;
    case stage::startup_frame: read_startup_frame(); return;
    case stage::terminating: linger(); return;
    case stage::open: on_pending_event(); return;
    default: return;
    }
}

void connection::on_pending_event() {
    if (stage_ == stage::accepted) {
        start_stream();
    } else if (stage_ == stage::failed) {
        stage_ = stage::over;
        events_.on_failed(failure_);
    } else if (armed_) {
        armed_ = false;
        events_.on_ready();
    }
}

void connection::on_timer() {
    if (stage_ == stage::terminating) {
        fail(failure_);
        return;
    }
    if (stage_ != stage::open || stream_->in().has_seen_frame()) { return; }
    stream_->out().add_empty_write();
    write_frames();
    if (armed_) { watch_for_work(); }
    if (nudges_ < max_nudges) {
        timer_->set(loop_.now() + first_nudge_delay * (1 << (2 * nudges_)));
        ++nudges_;
    }
}

void connection::finish_connecting() {
    if (const auto error = socket_.connect_error()) {
        fail(error);
        return;
    }
    if (socket_.remote().size() == 0) {
        watch_->wait(readiness::writable);
        return;
    }
    stage_ = stage::resolved;
    events_.on_resolved();
}

/// Reads no further than the end of the MPA Request or Reply, because FPDUs may follow at once.
void connection::read_startup_frame() {
    for (;;) {
        const auto needed =
            startup_frame_needs(control_bytes_, role_ == side::initiator ? side::responder : side::initiator);
        if (!needed) {
            fail(needed.error());
            return;
        }
        if (*needed == 0) {
            on_startup_frame();
            return;
        }

        const std::size_t had = control_bytes_.size();
        control_bytes_.resize(had + *needed);
        const auto got = socket_.read(std::span{control_bytes_}.subspan(had));
        // An RPC server takes the MPA Request for the mark of a huge record, and hangs up.
        if (!got) {
            fail(role_ == side::initiator && had == 0 ? errc::not_iwarp : got.error());
            return;
        }
        control_bytes_.resize(had + *got);
        if (*got == 0) {
            watch_->wait(readiness::readable);
            return;
        }
    }
}

void connection::on_startup_frame() {
    theirs_ = parse_startup_frame(std::exchange(control_bytes_, {}));
    if (role_ == side::initiator && theirs_.rejected) {
        fail(errc::connection_rejected);
        return;
    }
    if (theirs_.markers) {
        if (role_ == side::responder) { static_cast<void>(send_startup_frame(make_reply(theirs_, options_.crc))); }
        fail(errc::handshake_failed);
        return;
    }
    if (role_ == side::initiator) {
        start_stream();
        return;
    }
    stage_ = stage::resolved;
    events_.on_resolved();
}

/// Sends the frame in one write, which some cards need and an empty socket always takes.
std::error_code connection::send_startup_frame(const startup_frame& message) const {
    const std::vector<std::byte> bytes = encode_startup_frame(message, role_);
    const auto sent = socket_.write(bytes);
    if (!sent) { return sent.error(); }
    return *sent == bytes.size() ? std::error_code{} : errc::out_of_memory;
}

void connection::start_stream() {
    const negotiated agreed = role_ == side::initiator ? agree(ours_, theirs_, role_) : agree(theirs_, ours_, role_);
    parameters_ = {.local = socket_.local(),
                   .remote = socket_.remote(),
                   .read_depth = options_.fabric.read_depth > 0
                                     ? std::min(agreed.read_depth, options_.fabric.read_depth)
                                     : agreed.read_depth,
                   .crc = agreed.crc,
                   .writes_from_pipes = !agreed.crc};
    stream_.emplace(stags_, agreed, socket_.segment_bytes(), loop_.scratch());
    socket_.find_dead_peer(options_.stall_timeout);
    const std::vector<receive_request> early = std::exchange(early_receives_, {});
    for (const receive_request& buffer : early) { stream_->post_receive(buffer); }
    if (agreed.objection != fault::none) {
        terminate(agreed.objection);
        return;
    }
    stage_ = stage::open;
    write_frames();
    events_.on_established();
}

void connection::read_frames() {
    receiver& in = stream_->in();
    fault cause = fault::none;
    if (in.holds_back()) {
        cause = in.resume();
    } else if (const auto got = socket_.read(in.prepare()); !got) {
        const bool mid_frame = got.error() == errc::peer_closed && !in.between_frames();
        fail(mid_frame ? fault::ended_mid_frame : got.error());
        return;
    } else if (*got > 0) {
        bytes_read_ += *got;
        cause = in.commit(*got);
    }
    in.end_read();
    if (cause == fault::terminated_by_peer) {
        fail(cause);
    } else if (cause != fault::none) {
        terminate(cause);
    }
}

void connection::write_frames() {
    const std::uint64_t enough = stream_->written() + turn_bytes;
    for (int writes = 0; writes < max_writes_at_once && stream_->written() < enough; ++writes) {
        if (stage_ != stage::open || output_broken_ || !stream_->wants_to_write()) { return; }
        transmitter& out = stream_->out();
        const std::span<iovec> memory = out.batch();
        const pipe_run piped = out.piped();
        const auto sent = piped.bytes > 0 ? socket_.write(memory, piped) : socket_.write(memory, parameters_.crc);
        if (!sent && sent.error() != errc::peer_closed) {
            fail(sent.error());
            return;
        }
        // What the peer sent before it left is still to be read, and that will meet the end too.
        output_broken_ = !sent;
        if (!sent || *sent == 0) { return; }
        out.on_written(*sent);
    }
}

void connection::watch_for_work() {
    if (stage_ > stage::terminating) { return; }
    const bool open = stage_ == stage::open;
    if (stream_->has_completions() || (open && stream_->in().holds_back())) {
        loop_.yield_to(pending_event_);
        return;
    }
    if (!open) { return; }
    watch_->wait(readiness::readable);
    if (stream_->wants_to_write() && !output_broken_) { watch_->wait(readiness::writable); }
}

/// Starts sending a Terminate. From here on the stream touches none of the caller's memory.
void connection::terminate(fault cause) noexcept {
    failure_ = cause;
    stage_ = stage::terminating;
    try {
        control_bytes_ = stream_->terminate_bytes(cause);
        timer_->set(loop_.now() + linger_limit);
        linger();
    } catch (const std::bad_alloc&) { fail(failure_); }
}

/// Sends the rest of the Terminate and discards input. Closing a socket with unread input would reset the connection,
/// and the Terminate might never arrive.
void connection::linger() {
    if (!control_bytes_.empty()) {
        const auto sent = socket_.write(control_bytes_);
        if (!sent) {
            fail(failure_);
            return;
        }
        control_bytes_.erase(control_bytes_.begin(), control_bytes_.begin() + static_cast<std::ptrdiff_t>(*sent));
        if (control_bytes_.empty()) {
            socket_.end_output();
        } else {
            watch_->wait(readiness::writable);
        }
    }
    std::array<std::byte, 16 * 1024> ignored;
    if (!socket_.read(ignored)) {
        fail(failure_);
        return;
    }
    watch_->wait(readiness::readable);
}

void connection::fail(std::error_code cause) noexcept {
    if (stage_ >= stage::failed) { return; }
    failure_ = cause;
    stage_ = stage::failed;
    loop_.defer(pending_event_);
}

}  // namespace rpcrdma::detail::iwarp
