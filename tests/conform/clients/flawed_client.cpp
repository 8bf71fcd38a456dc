#include "tests/conform/clients/flawed_client.hpp"

#include <ranges>

namespace rpcrdma::test {
namespace {

using conform::wire_header;
using detail::remote_access;
using enum client_flaw;

constexpr std::uint32_t own_kib = 4;
constexpr std::uint32_t depth = 16;
constexpr std::size_t plain_header_bytes = 28;

}  // namespace

flawed_client::flawed_client(detail::provider& device, detail::loop& event_loop, const detail::socket_address& server,
                             std::unique_ptr<work> to_do, client_flaw flaw)
    : device_{device}, loop_{event_loop}, server_{server}, work_{std::move(to_do)}, flaw_{flaw} {
    connect();
}

void flawed_client::step() {
    while (!has_run_failed_ && !peer_->inbox().empty()) {
        const conform::raw_peer::message came = std::move(peer_->inbox().front());
        peer_->inbox().pop_front();
        receive(came);
    }
    if (has_run_failed_) { return end_run(); }
    if (peer_->failure()) {
        for (auto& [xid, lost] : in_flight_ | std::views::reverse) { waiting_.push_front(std::move(lost)); }
        return connect();
    }
    if (!peer_->established()) { return; }
    learn_thresholds();
    send_waiting();
    if (in_flight_.empty()) { end_run(); }
}

void flawed_client::connect() {
    blob record = conform::private_data(own_kib, own_kib, !has(pools_write_chunks));
    if (has(sets_reserved_bit)) { record[5] |= std::byte{0x80}; }
    in_flight_.clear();
    pool_.clear();
    credits_ = has(assumes_two_credits) ? 2 : 1;
    peer_.emplace(device_, loop_, conform::raw_options{record, 2 * depth, has(posts_small_receives) ? 2048U : 4096U});
    peer_->connect(server_);
}

void flawed_client::end_run() {
    has_run_failed_ = false;
    waiting_.clear();
    work_->start_next_run();
    connect();
}

void flawed_client::learn_thresholds() {
    const words record = part(to_words(peer_->peer_private_data()) + words{0, 0}, 0, 2);
    const bool is_found = record[0] == 0xf6ab0e18 || has(skips_format_identifier);
    const auto agreed = [&](unsigned shift) {
        return std::size_t{1024} * (is_found ? std::min(own_kib, (record[1] >> shift & 0xffU) + 1) : 1);
    };
    reply_threshold_ = agreed(8);
    const bool uses_own_size = (has(ignores_announced_size) && is_found) || (has(assumes_own_size) && record[0] == 0);
    call_threshold_ = uses_own_size ? std::size_t{1024} * own_kib : agreed(0);
}

void flawed_client::send_waiting() {
    while (in_flight_.size() < credits_) {
        if (waiting_.empty()) {
            std::optional<planned_call> plan = work_->next();
            if (!plan) { return; }
            waiting_.push_back({std::move(*plan), next_xid_++});
        }
        send(in_flight_[waiting_.front().xid] = std::move(waiting_.front()));
        waiting_.pop_front();
    }
}

void flawed_client::send(exchange& call) {
    const bool is_resend = call.sends++ > 0;
    if (!is_resend || !has(resends_old_framing)) { call.call_threshold = call_threshold_; }
    if (is_resend && has(resends_other_data)) { call.plan.data.back() ^= std::byte{1}; }
    const std::optional<segment> old_read = call.read;

    wire_header header{.xid = call.xid};
    offer_reply_room(call, header);
    const blob rpc = offer_call(call, header);
    if (has(resends_old_keys) && call.sends == 2 && old_read && call.read) { header.reads[0].second = *old_read; }
    blob message = to_bytes(header.encoded()) + rpc;
    spoil_send(message);
    peer_->send(message);
}

void flawed_client::offer_reply_room(exchange& call, wire_header& header) {
    const planned_call& plan = call.plan;
    call.write = call.reply = std::nullopt;
    if (plan.max_reply_bytes + (has(forgets_reply_header) ? 0 : plain_header_bytes) <= reply_threshold_) { return; }
    if (plan.max_item_bytes > 0) {
        const std::size_t size =
            plan.max_item_bytes + (has(pads_write_chunk) ? 3 : 0) - (has(cuts_write_chunk) ? 1 : 0);
        if (pool_.empty()) { pool_.push_back(peer_->register_remote(size, remote_access::write)); }
        call.write = pool_.back();
        pool_.pop_back();
        header.writes = {{*call.write}};
    } else {
        const bool cuts = has(cuts_reply_chunk) && plan.max_reply_bytes > 2048;
        call.reply = peer_->register_remote(plan.max_reply_bytes - (cuts ? 4 : 0), remote_access::write);
        header.reply = {{*call.reply}};
    }
}

blob flawed_client::offer_call(exchange& call, wire_header& header) {
    const planned_call& plan = call.plan;
    const blob before =
        to_bytes(words{call.xid, 0, 2, plan.program, plan.version, plan.procedure, 0, 0, 0, 0} + plan.before);
    const blob pad((4 - plan.data.size() % 4) % 4);
    const blob after = to_bytes(plan.after);
    blob whole = before + plan.data + pad + after;
    call.read = std::nullopt;
    if (4 * header.encoded().size() + whole.size() <= call.call_threshold) { return whole; }

    if (!plan.is_eligible && !has(reduces_any_opaque)) {
        call.read = peer_->register_remote(has(drops_pad_from_long_call) ? before + plan.data + after : whole,
                                           remote_access::read);
        header.type = conform::rdma_nomsg;
        header.reads = {{0, *call.read}};
        return {};
    }
    blob chunk = has(pads_read_chunk) ? plan.data + pad : plan.data;
    if (has(cuts_read_chunk)) { chunk.pop_back(); }
    call.read = peer_->register_remote(chunk, remote_access::read);
    const std::size_t position = before.size() - (has(counts_position_to_length_word) ? 4 : 0);
    header.reads = {{static_cast<std::uint32_t>(position), *call.read}};
    return has(leaves_pad_inline) ? before + pad + after : before + after;
}

void flawed_client::receive(const conform::raw_peer::message& came) {
    words message = to_words(came.bytes);
    if (came.invalidated && has(refuses_invalidation)) { has_run_failed_ = true; }
    if (message.size() < 5 || !in_flight_.contains(message[0])) { return; }
    const std::uint32_t xid = message[0], grant = message[2], type = message[3];

    if (type == conform::rdma_error) {
        const std::uint32_t code = message[4];
        if (code == conform::err_vers ? !has(ignores_err_vers) : code == conform::err_chunk || has(takes_any_error)) {
            take_error(end_call(xid, grant, true), code);
        }
        return;
    }
    const bool is_short = came.bytes.size() < plain_header_bytes;
    if ((is_short && has(takes_short_message)) || (message[1] != 1 && has(takes_any_version)) ||
        (type == conform::rdma_msgp && has(takes_rdma_msgp)) || (type == conform::rdma_done && has(takes_rdma_done))) {
        end_call(xid, grant);
        return;
    }
    if (is_short || message[1] != 1 || type > conform::rdma_nomsg) { return; }
    wire_header header;
    try {
        header = wire_header::take(message);
    } catch (const std::out_of_range&) {
        has_run_failed_ = has(closes_on_cut_lists);
        return;
    }
    take_reply(end_call(xid, grant), header, std::move(message));
}

void flawed_client::take_error(exchange ended, std::uint32_t code) {
    if (code == conform::err_chunk && has(retries_after_err_chunk)) { waiting_.push_front(std::move(ended)); }
}

void flawed_client::take_reply(const exchange& ended, const wire_header& header, words rpc) {
    if (header.type == conform::rdma_nomsg && ended.reply) {
        const std::size_t length = has(ignores_stated_length) ? ended.reply->length : header.reply.value().at(0).length;
        rpc = to_words(ended.reply->memory.span().first(length));
    }
    blob placed;
    if (ended.write && !header.writes.empty()) {
        std::ranges::copy(ended.write->memory.span().first(header.writes[0].at(0).length), std::back_inserter(placed));
        if (has(shifts_placed_data)) { std::ranges::rotate(placed, placed.begin() + 4); }
    }
    if (!work_->take_results(ended.plan, part(rpc, 6), placed)) { has_run_failed_ = true; }
}

flawed_client::exchange flawed_client::end_call(std::uint32_t xid, std::uint32_t grant, bool is_error) {
    credits_ = std::min(has(ignores_lower_grant) ? std::max(credits_, grant) : grant, depth);
    if (has(ignores_grant)) { credits_ = depth; }

    exchange ended = std::move(in_flight_.extract(xid).mapped());
    const auto fence = [&](const std::optional<segment>& exposed, client_flaw unless) {
        if (exposed && !has(is_error ? keeps_keys_after_error : unless)) { peer_->revoke(exposed->handle); }
    };
    fence(ended.read, keeps_read_keys);
    if (ended.write && has(pools_write_chunks)) {
        pool_.push_back(*ended.write);
    } else {
        fence(ended.write, keeps_write_keys);
    }
    fence(ended.reply, keeps_reply_keys);
    return ended;
}

}  // namespace rpcrdma::test
