#include "tools/conform/raw_peer.hpp"

#include "tools/conform/arena_memory.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <stdexcept>

namespace conform {
namespace {

using detail::local_use;
using detail::opcode;

constexpr std::uint32_t wanted_send_depth = 64;

xdr::bytes arena_copy(std::span<const std::byte> source) {
    xdr::bytes copy = arena_memory(source.size());
    std::ranges::copy(source, copy.data());
    return copy;
}

}  // namespace

raw_peer::raw_peer(detail::provider& device, detail::loop& event_loop, raw_options options)
    : device_{device}, loop_{event_loop}, options_{std::move(options)} {}

raw_peer::~raw_peer() { close(); }

void raw_peer::connect(const detail::socket_address& server, const detail::socket_address& source) {
    queue_pair_ = device_.connect(loop_, {server, source}, *this);
}

void raw_peer::accept(std::unique_ptr<detail::connect_request> client) { queue_pair_ = client->adopt(loop_, *this); }

detail::socket_address raw_peer::listen(const detail::socket_address& local) {
    listener_ = device_.listen(local).value();
    listener_->start(
        loop_,
        [this](std::unique_ptr<detail::connect_request> client) {
            if (!queue_pair_ && !closed_) { accept(std::move(client)); }
        },
        [](std::error_code) {});
    return listener_->bound();
}

void raw_peer::close() noexcept {
    closed_ = true;
    if (!queue_pair_) { return; }
    queue_pair_->close();
    // A closed connection gives no access, whatever release() says.
    for (const opening& each : openings_) { static_cast<void>(queue_pair_->deregister(each.named)); }
    openings_.clear();
}

void raw_peer::send(std::span<const std::byte> bytes, std::optional<std::uint32_t> invalidate) {
    submit(invalidate ? opcode::send_with_invalidate : opcode::send, invalidate.value_or(0), 0, arena_copy(bytes));
}

void raw_peer::write(std::span<const std::byte> bytes, std::uint32_t handle, std::uint64_t offset) {
    submit(opcode::write, handle, offset, arena_copy(bytes));
}

xdr::bytes raw_peer::read(std::uint32_t length, std::uint32_t handle, std::uint64_t offset) {
    xdr::bytes sink = arena_memory(length);
    submit(opcode::read, handle, offset, sink);
    return sink;
}

raw_peer::segment raw_peer::register_remote(std::size_t size, detail::remote_access access) {
    return register_remote(std::vector<std::byte>(size), access);
}

raw_peer::segment raw_peer::register_remote(std::span<const std::byte> bytes, detail::remote_access access) {
    if (!usable()) { throw std::system_error{rpcrdma::errc::connection_lost}; }
    const xdr::bytes memory = arena_copy(bytes);
    const detail::remote_mr named = queue_pair_->register_remote(detail::cursor{memory}, access, /*xid=*/0).value();
    openings_.push_back({named, memory});
    if (queue_pair_->caps().registration.binds_windows) { submit(opcode::bind, named.index); }
    return {named.rkey, named.length, named.offset, memory};
}

void raw_peer::revoke(std::uint32_t handle) {
    if (!usable()) { return; }
    const auto found = find_opening(handle);
    if (found == openings_.end()) { throw std::logic_error{"raw_peer: that handle is not exposed"}; }
    if (!queue_pair_->caps().registration.binds_windows) {
        const opening ended = std::move(*found);
        openings_.erase(found);
        succeeded(queue_pair_->deregister(ended.named));
    } else if (!std::exchange(found->invalidated, true)) {
        submit(opcode::invalidate, found->named.index);  // close() releases it.
    }
}

void raw_peer::on_resolved() {
    const std::uint32_t send_depth = std::min(wanted_send_depth, queue_pair_->caps().max_queue_depth);
    const std::uint32_t receive_depth = std::max(options_.receives, 1U);
    const auto granted = queue_pair_->create_queues({.send_depth = send_depth,
                                                     .receive_depth = receive_depth,
                                                     .completion_depth = send_depth + receive_depth,
                                                     .gather_depth = 1});
    if (!succeeded(granted.error())) { return; }
    send_depth_ = granted->send_depth;

    receive_memory_ = arena_memory(std::size_t{receive_depth} * options_.receive_bytes);
    const auto key = queue_pair_->register_local(receive_memory_, local_use::message);
    if (!succeeded(key.error())) { return; }
    receive_key_ = *key;
    for (std::uint32_t id = 0; id < options_.receives; ++id) { post_receive(id); }
    if (!closed_) { succeeded(queue_pair_->establish(options_.private_data)); }
}

void raw_peer::on_established() {
    established_ = true;
    const auto private_data = queue_pair_->peer_private_data();
    peer_private_data_.assign(private_data.begin(), private_data.end());
    queue_pair_->arm();
}

void raw_peer::on_ready() {
    drain();
    post_waiting();
    if (!closed_) { queue_pair_->arm(); }
}

void raw_peer::on_failed(std::error_code cause) {
    failure_ = cause;
    if (established_) { drain(); }
    close();
}

bool raw_peer::usable() const {
    if (!established_ && !closed_) { throw std::logic_error{"raw_peer: the connection is not established yet"}; }
    return !closed_;
}

bool raw_peer::succeeded(std::error_code error) noexcept {
    if (error) {
        failure_ = error;
        close();
    }
    return !error;
}

void raw_peer::post_receive(std::uint32_t id) {
    if (closed_ || failure_) { return; }
    std::byte* data = receive_memory_.data() + std::size_t{id} * options_.receive_bytes;
    const detail::receive_request request{id, {data, options_.receive_bytes, receive_key_}};
    succeeded(queue_pair_->post_receives({&request, 1}));
}

void raw_peer::submit(opcode operation, std::uint32_t key, std::uint64_t offset, xdr::bytes memory) {
    if (!usable()) { return; }
    detail::work_request request{.wr_id = next_wr_id_++,
                                 .operation = operation,
                                 .signaled = true,
                                 .rkey = key,
                                 .index = key,
                                 .remote_offset = offset};
    if (!memory.empty()) {
        const auto local_key =
            queue_pair_->register_local(memory, operation == opcode::read ? local_use::read_sink : local_use::message);
        if (!succeeded(local_key.error())) { return; }
        request.sges[request.sge_count++] = {memory.data(), static_cast<std::uint32_t>(memory.size()), *local_key};
    }
    work_.push_back({request, std::move(memory)});
    post_waiting();
}

void raw_peer::post_waiting() {
    while (!closed_ && posted_ < std::min<std::size_t>(work_.size(), send_depth_)) {
        const detail::work_request& next = work_[posted_].request;
        if (next.operation == opcode::read) {
            if (reads_posted_ == queue_pair_->parameters().read_depth) { return; }
            ++reads_posted_;
        }
        ++posted_;
        succeeded(queue_pair_->post({&next, 1}));
    }
}

void raw_peer::drain() {
    detail::completion done;
    while (!closed_ && queue_pair_->poll({&done, 1}) == 1) {
        if (done.from == detail::completion::queue::receive) {
            on_received(done);
        } else {
            on_done(done.id);
        }
    }
}

void raw_peer::on_received(const detail::completion& done) {
    if (inbox_.size() >= options_.max_inbox_messages) {
        succeeded(std::make_error_code(std::errc::no_buffer_space));
        return;
    }
    const xdr::bytes bytes = receive_memory_.slice(done.id * options_.receive_bytes, done.length);
    inbox_.push_back({{bytes.begin(), bytes.end()}, done.invalidated});
    if (done.invalidated) {
        if (const auto found = find_opening(*done.invalidated); found != openings_.end()) { found->invalidated = true; }
    }
    post_receive(static_cast<std::uint32_t>(done.id));
}

void raw_peer::on_done(std::uint64_t wr_id) {
    for (; posted_ > 0 && work_.front().request.wr_id <= wr_id; --posted_) {
        if (work_.front().request.operation == opcode::read) { --reads_posted_; }
        work_.pop_front();
    }
}

std::vector<raw_peer::opening>::iterator raw_peer::find_opening(std::uint32_t handle) {
    return std::ranges::find(openings_, handle, [](const opening& each) { return each.named.rkey; });
}

}  // namespace conform
