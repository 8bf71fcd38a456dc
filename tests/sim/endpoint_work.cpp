#include "tests/sim/endpoint.hpp"

#include <cstring>

namespace rpcrdma::sim {
namespace {

using detail::local_use;
using detail::opcode;
using detail::remote_access;

/// How late a late completion is: long enough for an answer that takes several Reads, even on a link with no latency.
constexpr int late_round_trips = 32;
constexpr detail::duration late_margin = std::chrono::microseconds{100};

extents extents_of(const detail::work_request& request) {
    extents memory;
    for (const auto& piece : request.local()) { memory.emplace_back(piece.data, piece.length); }
    return memory;
}

std::vector<std::byte> gather(const extents& memory) {
    std::vector<std::byte> all;
    for (const auto extent : memory) { all.insert(all.end(), extent.begin(), extent.end()); }
    return all;
}

void scatter(const std::byte* from, const extents& memory) {
    for (const auto extent : memory) {
        std::memcpy(extent.data(), from, extent.size());
        from += extent.size();
    }
}

/// No device checks the lkey or the rkey of an empty Read or Write.
bool is_probe(const detail::work_request& request) noexcept {
    return request.operation == opcode::read ? request.sges[0].length == 0
                                             : request.operation == opcode::write && request.sge_count == 0;
}

bool still_holds(const detail::work_request& request, const std::byte* sent) {
    for (const auto& piece : request.local()) {
        if (std::memcmp(piece.data, sent, piece.length) != 0) { return false; }
        sent += piece.length;
    }
    return true;
}

}  // namespace

result<detail::remote_mr> endpoint::register_remote(detail::cursor run, remote_access access, std::uint32_t xid) {
    return guarded([&]() -> result<detail::remote_mr> {
        require_stage(stage::established, "expose");
        if (const auto error = injected(step::register_remote)) { return error; }
        return rkeys_.register_remote(run, access, xid);
    });
}

std::error_code endpoint::deregister(const detail::remote_mr& exposed) noexcept {
    return guarded([&] {
        const auto error = injected(step::deregister);
        rkeys_.deregister(exposed, /*connected=*/alive(), /*revokes=*/!error);
        return error;
    });
}

result<std::uint32_t> endpoint::register_local(const xdr::bytes& memory, local_use use) {
    return guarded([&]() -> result<std::uint32_t> {
        require_stage(stage::resolved, "pin");
        if (const auto error = injected(step::register_local)) { return error; }
        return lkeys_.register_local(memory, use);
    });
}

template <class Request>
std::error_code endpoint::accept_all(std::span<const Request> requests, step at) {
    require(!post_failed_, "posted more after a post had failed");
    const auto error = injected(at);
    post_failed_ = static_cast<bool>(error);
    if (alive()) {
        for (const Request& each : error ? requests.first(requests.size() / 2) : requests) { accept(each); }
    }
    return error;
}

std::error_code endpoint::post(std::span<const detail::work_request> chain) {
    return guarded([&] {
        require_stage(stage::established, "post");
        network_->count(side_, [](device_counts& counts) { ++counts.post_calls; });
        return accept_all(chain, step::post);
    });
}

std::error_code endpoint::post_receives(std::span<const detail::receive_request> batch) {
    return guarded([&] {
        require_stage(stage::queues_made, "post_receives");
        network_->count(side_, [](device_counts& counts) { ++counts.receive_post_calls; });
        return accept_all(batch, step::post_receives);
    });
}

std::size_t endpoint::poll(std::span<detail::completion> out) {
    try {
        require_stage(stage::established, "poll");
        return queues_->poll(out);
    } catch (const violation& broken) {
        report(broken);
        return 0;
    }
}

void endpoint::accept(const detail::work_request& request) {
    require(request.operation != opcode::send_with_invalidate || profile_.capabilities.sends_invalidation,
            "posted a Send With Invalidate to a device that cannot send one");
    queues_->accept(request, link_.read_depth);
    check_pieces(request);
    if (is_for_window(request.operation)) { rkeys_.accept(request); }

    network_->count(side_, [&](device_counts& counts) {
        ++counts.requests_by_opcode[static_cast<std::size_t>(request.operation)];
        if (is_send(request.operation) && request.signaled) { ++counts.signaled_sends; }
        if (request.inline_data) { ++counts.inline_sends; }
    });
    awaiting_effect_.push_back({request, request.inline_data ? gather(extents_of(request)) : blob{}});
    const auto delay = request.operation == opcode::read ? profile_.latency + return_latency_ : profile_.latency;
    last_effect_ = std::max(last_effect_, network_->now() + delay);
    network_->schedule(last_effect_, id_, &endpoint::carry_out_next);
}

void endpoint::accept(const detail::receive_request& request) {
    lkeys_.check(request.buffer, local_use::message);
    queues_->accept(request);
    network_->count(side_, [](device_counts& counts) { ++counts.receives_posted; });
}

void endpoint::check_pieces(const detail::work_request& request) const {
    if (is_probe(request)) { return; }
    const auto use = request.operation == opcode::read ? local_use::read_sink : local_use::message;
    for (const auto& piece : request.local()) { lkeys_.check(piece, use); }
}

void endpoint::carry_out_next() {
    posted work = std::move(awaiting_effect_.front());
    awaiting_effect_.pop_front();
    endpoint* peer = live_peer();
    if (peer == nullptr) { return; }

    try {
        if (is_for_window(work.request.operation)) {
            rkeys_.carry_out(work.request);
        } else {
            move_bytes(work, *peer);
        }
    } catch (const violation& broken) { report(broken); } catch (const peer_fault& caused) {
        report(caused);
    }
    if (live_peer() == nullptr) { return; }

    last_completion_ = std::max(last_completion_, network_->now() + completion_delay(work.request.operation));
    awaiting_completion_.push_back(std::move(work));
    network_->schedule(last_completion_, id_, &endpoint::complete_next);
}

void endpoint::move_bytes(posted& work, endpoint& peer) {
    auto& [request, payload] = work;
    if (is_probe(request)) { return; }
    const bool reads = request.operation == opcode::read;
    if (!request.inline_data) {
        check_pieces(request);
        payload = gather(
            reads ? peer.rkeys_.reach(request.rkey, request.remote_offset, request.sges[0].length, remote_access::read)
                  : extents_of(request));
    }

    const auto key = request.operation == opcode::send ? std::nullopt : std::optional{request.rkey};
    if (network_->tap) { network_->tap({side_, request.operation, payload, key, request.remote_offset}); }
    if (!alive()) { return; }

    if (reads) {
        scatter(payload.data(), extents_of(request));
    } else if (request.operation == opcode::write) {
        scatter(payload.data(),
                peer.rkeys_.reach(request.rkey, request.remote_offset, payload.size(), remote_access::write));
    } else {
        peer.receive(payload, key);
    }
}

void endpoint::receive(std::span<const std::byte> message, std::optional<std::uint32_t> invalidated) {
    if (queues_->shares_receives()) {
        require_of_peer(!invalidated, device_errc::violation, "invalidated a key of a server's");
        queues_->receive_shared(message);
        wake();
        return;
    }
    const auto [id, buffer] = queues_->take_receive(message.size());
    try {
        lkeys_.check(buffer, local_use::message);
    } catch (const violation& broken) {
        report(broken);  // The violation is ours, and not the sender's.
        return;
    }
    if (invalidated) { rkeys_.invalidate_remotely(*invalidated); }
    std::ranges::copy(message, buffer.data);
    queues_->complete(
        {detail::completion::queue::receive, id, static_cast<std::uint32_t>(message.size()), invalidated});
    wake();
}

void endpoint::complete_next() {
    const posted work = std::move(awaiting_completion_.front());
    awaiting_completion_.pop_front();
    if (!alive()) { return; }

    try {
        // Until now a card may go back to the memory, to send a lost packet again.
        if (!work.request.inline_data && !is_probe(work.request)) {
            check_pieces(work.request);
            require(still_holds(work.request, work.payload.data()),
                    "changed the memory of the ticket {} before its completion", work.request.wr_id);
        }
    } catch (const violation& broken) {
        report(broken);
        return;
    }
    if (work.request.signaled) {
        queues_->complete({detail::completion::queue::send, work.request.wr_id, 0, std::nullopt});
        wake();
    }
}

detail::duration endpoint::completion_delay(opcode operation) const noexcept {
    if (operation == opcode::read || is_for_window(operation)) { return {}; }  // These need no acknowledgement.
    if (is_send(operation) && profile_.late_send_completions) {
        return late_round_trips * (profile_.latency + return_latency_) + late_margin;
    }
    return return_latency_;
}

}  // namespace rpcrdma::sim
