#include "transport/src/chunk_fetcher.hpp"

#include "transport/src/log.hpp"
#include "transport/src/trace.hpp"
#include "xdr/src/region.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

// Nobody tells us when the application or another connection gives memory back, so a shortage is looked at again.
constexpr std::chrono::milliseconds retry_interval{5};
/// For how long the other connections' fetches are held up for it: if they hold chunks, and if not.
constexpr std::chrono::milliseconds long_patience{2000};
constexpr std::chrono::milliseconds short_patience{100};

std::size_t bytes_to_fetch(const rdma_call& call) noexcept {
    std::size_t total = 0;
    for (const read_chunk& chunk : call.read_chunks) { total += chunk.length; }
    return total;
}

}  // namespace

std::size_t rdma_call::max_reply_bytes() const noexcept {
    const std::size_t header_bytes = lists.header_bytes() - lists.reads.size() * read_segment_bytes;
    return std::max<std::size_t>(reply_threshold_ - std::min<std::size_t>(header_bytes, reply_threshold_),
                                 total_length(lists.reply));
}

std::optional<std::size_t> rdma_call::write_chunk_bytes(std::size_t index) const noexcept {
    if (index >= lists.write_chunks() || lists.write_chunk(index).empty()) { return std::nullopt; }
    return total_length(lists.write_chunk(index));
}

chunk_fetcher::chunk_fetcher(rdma_link& link, const std::uint32_t& unanswered, receiver on_done)
    : link_{link},
      unanswered_{unanswered},
      on_done_{std::move(on_done)},
      peer_can_rewrite_{link.device().device().exposes_read_sinks},
      memory_{peer_can_rewrite_ ? xdr::pool{{.max_bytes = link.context().options.max_pool_bytes}}
                                : link.context().memory} {}

chunk_fetcher::~chunk_fetcher() {
    if (!retry_) { return; }
    link_.context().fetched->leave(place_);
    link_.context().fetched->give_back(charged_bytes_);
}

void chunk_fetcher::give_back(std::size_t bytes) noexcept {
    charged_bytes_ -= bytes;
    link_.context().fetched->give_back(bytes);
    if (short_since_) { place_.bell->ring(); }
}

void chunk_fetcher::add(std::unique_ptr<rdma_call> call) {
    if (!retry_) {
        const auto go_on = [this] {
            try {
                start_waiting();
            } catch (...) { link_.close(caught_error()); }
        };
        place_.bell = link_.context().home.make_doorbell(go_on);
        retry_ = link_.context().home.make_timer(go_on);
    }
    waiting_.push(std::move(call));
    start_waiting();
    if (!waiting_.empty()) { ++link_.tally().memory_waits; }
}

/// Reads complete in order, so this is about the oldest call.
void chunk_fetcher::on_retired() {
    std::unique_ptr<rdma_call> call = fetching_.pop();
    fetching_bytes_ -= bytes_to_fetch(*call);
    if (peer_can_rewrite_ && call->fixed.type == message_type::nomsg) {
        // What is parsed must not change meanwhile.
        call->message.stream = xdr::bytes::copy_of(call->message.stream.span());
        link_.tally().copied_bytes += call->message.stream.size();
    }
    on_done_(std::move(call), {});
}

void chunk_fetcher::start_waiting() {
    while (!waiting_.empty() && link_.is_open()) {
        const std::size_t size = bytes_to_fetch(*waiting_.front());
        if (!fetching_.empty() && fetching_bytes_ + size > link_.context().max_fetch_bytes) { return; }
        fetch_budget& budget = *link_.context().fetched;
        if (!budget.take(place_, size)) { return; }
        charged_bytes_ += size;
        const std::error_code error = choose_sinks(*waiting_.front());
        if (error && waits_out(error, size)) { return; }
        budget.leave(place_);
        short_since_.reset();
        if (error == errc::memlock_exhausted) { link_.explain_memlock(size); }
        if (!error) {
            waiting_.front()->charged_bytes = size;
            post_reads(*waiting_.front());
        }
        sinks_.clear();

        if (error || size == 0) {
            on_done_(waiting_.pop(), error);
        } else {
            fetching_bytes_ += size;
            fetching_.push(waiting_.pop());
        }
    }
}

bool chunk_fetcher::waits_out(std::error_code shortage, std::size_t size) {
    fetch_budget& budget = *link_.context().fetched;
    charged_bytes_ -= size;
    const bool others_hold = budget.put_back(place_, size);
    const time_point now = link_.context().home.now();
    short_since_ = short_since_.value_or(now);
    if (is_shortage(shortage) && now - *short_since_ < (others_hold ? long_patience : short_patience)) {
        retry_->set(now + retry_interval);
        return true;
    }
    // What this connection holds comes back with an event, and is waited for without holding up the others.
    budget.leave(place_);
    return unanswered_ > waiting_.size() || link_.ring().holds_memory();
}

/// After an error it goes on where it stopped, so the application is asked once for each chunk.
std::error_code chunk_fetcher::choose_sinks(const rdma_call& call) {
    const auto pin = [this](sink& next, result<xdr::bytes> memory) -> std::error_code {
        const auto key = memory ? link_.device().pin(*memory, local_use::read_sink) : memory.error();
        if (key) { next = {std::move(*memory), *key}; }
        return key.error();
    };
    for (std::size_t index = 0; index < call.read_chunks.size(); ++index) {
        const read_chunk& chunk = call.read_chunks[index];
        const bool is_new = index == sinks_.size();
        sink& next = is_new ? sinks_.emplace_back() : sinks_[index];
        if (chunk.length == 0 || next.key) { continue; }
        if (xdr::bytes chosen = is_new ? ask_application(call, chunk) : xdr::bytes{}; !chosen.empty()) {
            if (const auto error = pin(next, std::move(chosen)); !error) { continue; }
        }
        if (const auto error = pin(next, take_from(memory_, chunk.length))) { return error; }
    }
    return {};
}

/// Empty unless the application names memory that will do.
xdr::bytes chunk_fetcher::ask_application(const rdma_call& call, const read_chunk& chunk) const {
    const chunk_placer& place = link_.context().place_chunk;
    if (!place || peer_can_rewrite_ || call.fixed.type != message_type::msg) { return {}; }
    xdr::message before{.stream = call.message.stream.first(chunk.offset)};
    call_header header;
    if (take_call_header(before, header) != call_fault::none) { return {}; }

    const call_target& target = header.target;
    xdr::bytes chosen;
    run_callback(link_.context().options.log, "place_chunk", [&] {
        chosen = place({target.program, target.version, target.procedure, before.stream.span(), chunk.length});
    });
    const bool reachable = !link_.device().device().pins_memory || region_of(chosen) != nullptr;
    return reachable && chosen.size() >= chunk.length ? chosen.first(chunk.length) : xdr::bytes{};
}

void chunk_fetcher::post_reads(rdma_call& call) {
    std::size_t left = bytes_to_fetch(call);
    RPCRDMA_TRACE(fetch_started, call.fixed.xid, left);
    for (std::size_t index = 0; index < call.read_chunks.size(); ++index) {
        const read_chunk& chunk = call.read_chunks[index];
        sink& target = sinks_[index];
        std::byte* next = target.memory.data();
        if (chunk.position == 0) {
            call.message.stream = std::move(target.memory);
        } else {
            call.message.items.push_back(
                {std::move(target.memory), xdr::placed_item::route::read_chunk, chunk.offset, chunk.position});
        }
        for (const auto& [position, source] : chunk.segments) {
            if (source.length == 0) { continue; }
            left -= source.length;
            link_.ring().add_read({next, source.length, *target.key}, source.handle, source.offset,
                                  left == 0 ? this : nullptr);
            next += source.length;
        }
    }
    link_.post_soon();
}

}  // namespace rpcrdma::detail
