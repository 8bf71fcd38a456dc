#include "transport/rdma/chunk_fetcher.hpp"

#include "transport/support/log.hpp"
#include "transport/support/trace.hpp"
#include "xdr/src/arena_state.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

/// A shortage holds the other connections' fetches up for this long: if they hold chunks, and if they do not.
constexpr std::chrono::milliseconds long_patience{2000};
constexpr std::chrono::milliseconds short_patience{100};

std::size_t bytes_to_fetch(const received_call& call) noexcept {
    std::size_t total = 0;
    for (const read_chunk& chunk : call.read_chunks) { total += chunk.length; }
    return total;
}

}  // namespace

chunk_fetcher::chunk_fetcher(const channel_context& context, rdma_link& link, rdma_queues& queues,
                             const credit_grant& grant, receiver on_done)
    : context_{context},
      options_{*link.serving().options},
      link_{link},
      qp_{queues.qp},
      ring_{queues.ring},
      counts_{queues.counts},
      grant_{grant},
      on_done_{std::move(on_done)},
      peer_can_rewrite_{qp_.caps().exposes_read_sinks},
      memory_{peer_can_rewrite_ ? make_pool(context.options) : context.memory},
      go_on_{[this] {
          try {
              start_waiting();
          } catch (...) { link_.close(caught_error()); }
      }},
      room_{link.serving().charged, memory_use::read_chunks, context.event_loop, [this] { go_on_.run(); }} {}

void chunk_fetcher::add(std::unique_ptr<received_call> call) {
    waiting_.push(std::move(call));
    start_waiting();
    if (!waiting_.empty()) { ++counts_.memory_waits; }
}

/// Reads complete in order, so it is the oldest call that is now whole.
void chunk_fetcher::on_retired() {
    std::unique_ptr<received_call> call = fetching_.pop();
    fetching_bytes_ -= bytes_to_fetch(*call);
    if (peer_can_rewrite_ && call->fixed.type == message_type::nomsg) {
        // What is parsed must not change meanwhile.
        call->message.stream = xdr::bytes::copy_of(call->message.stream.span());
        counts_.copied_bytes += call->message.stream.size();
    }
    on_done_(std::move(call), {});
}

void chunk_fetcher::start_waiting() {
    while (!waiting_.empty() && link_.is_open()) {
        const std::size_t size = bytes_to_fetch(*waiting_.front());
        if (!fetching_.empty() && fetching_bytes_ + size > options_.max_fetch_bytes) { return; }
        if (charge& held = waiting_.front()->for_arguments; held.bytes() < size) {
            std::optional<charge> granted = room_.take(size);
            if (!granted) { return; }
            held = std::move(*granted);
        }
        const std::error_code error = choose_sinks(*waiting_.front());
        if (error) {
            const bool tries_again = wait_out(error, size);
            if (tries_again) { return; }
        }
        if (shortage_since_) {
            room_.withdraw();
            last_try_->cancel();
            shortage_since_.reset();
        }
        if (error == errc::memlock_exhausted) { link_.explain_memlock(size); }
        if (!error) { post_reads(*waiting_.front()); }
        sinks_.clear();

        if (error || size == 0) {
            on_done_(waiting_.pop(), error);
        } else {
            fetching_bytes_ += size;
            fetching_.push(waiting_.pop());
        }
    }
}

/// Returns whether the first waiting call, which has its charge but has found no memory, is to try again later. Each
/// release in the ledger is a chance. Nobody tells of the application's own memory, so one last try comes by the clock.
bool chunk_fetcher::wait_out(std::error_code shortage, std::size_t size) {
    if (!last_try_) {
        last_try_ = context_.event_loop.make_timer([this] { go_on_.run(); });
    }
    const time_point now = context_.event_loop.now();
    shortage_since_ = shortage_since_.value_or(now);
    if (is_shortage(shortage) && now < *shortage_since_ + long_patience) {
        const bool others_hold = room_.await_release(size);
        const time_point end = *shortage_since_ + (others_hold ? long_patience : short_patience);
        if (now < end) {
            last_try_->set(end);
            return true;
        }
    }
    // What this connection holds comes back with an event, and is waited for without holding up the others.
    room_.withdraw();
    return grant_.active() > waiting_.size() + calls_behind_ || ring_.holds_memory();
}

/// After an error it goes on where it stopped, so the application is asked once for each chunk.
std::error_code chunk_fetcher::choose_sinks(const received_call& call) {
    for (std::size_t index = 0; index < call.read_chunks.size(); ++index) {
        const read_chunk& chunk = call.read_chunks[index];
        const bool is_new = index == sinks_.size();
        if (is_new) { sinks_.emplace_back(); }
        sink& next = sinks_[index];
        if (chunk.length == 0 || !next.empty()) { continue; }

        if (is_new) { static_cast<void>(register_sink(ask_application(call, chunk).pieces(), next)); }
        if (!next.empty()) { continue; }
        const result<xdr::bytes> own = take_from(memory_, chunk.length);
        if (!own) { return own.error(); }
        if (const auto error = register_sink({&*own, 1}, next)) { return error; }
    }
    return {};
}

std::error_code chunk_fetcher::register_sink(std::span<const xdr::bytes> pieces, sink& made) {
    for (const xdr::bytes& piece : pieces) {
        const result<std::uint32_t> lkey = qp_.register_local(piece, local_use::read_sink);
        if (!lkey) {
            made.clear();
            return lkey.error();
        }
        made.push_back({piece, *lkey});
    }
    return {};
}

/// Returns nothing unless the application names memory that will do.
xdr::buffer chunk_fetcher::ask_application(const received_call& call, const read_chunk& chunk) const {
    const bool has_placer = options_.place_chunk || options_.scatter_chunk;
    if (!has_placer || peer_can_rewrite_ || call.fixed.type != message_type::msg) { return {}; }
    xdr::message before{.stream = call.message.stream.first(chunk.offset)};
    call_header header;
    if (take_call_header(before, header) != call_fault::none) { return {}; }

    const call_target& target = header.target;
    const chunk_arrival arrival{target.program,       target.version, target.procedure,
                                before.stream.span(), chunk.length,   &link_.info(),
                                &header.credential,   callee_->id(),  callee_->user_data()};
    xdr::buffer chosen;
    if (options_.scatter_chunk) {
        run_callback(context_.options.log, "scatter_chunk", [&] {
            for (xdr::bytes& piece : options_.scatter_chunk(arrival)) { chosen.append(std::move(piece)); }
        });
    }
    if (options_.place_chunk && chosen.size() == 0) {
        run_callback(context_.options.log, "place_chunk", [&] { chosen.append(options_.place_chunk(arrival)); });
    }
    chosen.truncate(chunk.length, 0);
    const bool will_do = chosen.size() == chunk.length && chosen.pieces().size() <= max_scattered_pieces &&
                         std::ranges::all_of(chosen.pieces(), std::bind_front(&chunk_fetcher::can_fill, this));
    return will_do ? chosen : xdr::buffer{};
}

bool chunk_fetcher::can_fill(const xdr::bytes& piece) const noexcept {
    const arena_state* const arena = arena_of(piece);
    return arena != nullptr ? !arena->is_read_only : !qp_.caps().needs_lkeys;
}

/// Posts a Read for each stretch that lies in one segment of the peer's and in one piece of ours.
void chunk_fetcher::post_reads(received_call& call) {
    std::size_t left = bytes_to_fetch(call);
    RPCRDMA_TRACE(fetch_started, call.fixed.xid, left);
    for (std::size_t index = 0; index < call.read_chunks.size(); ++index) {
        const read_chunk& chunk = call.read_chunks[index];
        hand_over(sinks_[index], chunk, call.message);
        auto piece = sinks_[index].begin();
        std::size_t filled = 0;
        for (const auto& [position, source] : chunk.segments) {
            for (std::uint32_t taken = 0; taken < source.length;) {
                const auto length = static_cast<std::uint32_t>(
                    std::min<std::size_t>(source.length - taken, piece->memory.size() - filled));
                left -= length;
                ring_.add_read({piece->memory.data() + filled, length, piece->lkey}, source.handle,
                               source.offset + taken, left == 0 ? this : nullptr);
                taken += length;
                filled += length;
                if (filled == piece->memory.size()) {
                    ++piece;
                    filled = 0;
                }
            }
        }
    }
    link_.flush_soon();
}

/// Makes the message hold the memory that its chunk lands in.
void chunk_fetcher::hand_over(const sink& target, const read_chunk& chunk, xdr::message& to) {
    xdr::placed_item item{target.size() == 1 ? target.front().memory : xdr::bytes{},
                          xdr::placed_item::route::read_chunk, chunk.offset, chunk.position};
    if (target.size() > 1) {
        item.scattered = std::make_shared<xdr::scattered_chunk>();
        for (const sink_piece& piece : target) { item.scattered->pieces.push_back(piece.memory); }
    }
    if (chunk.position == 0) {
        to.stream = std::move(item.data);
    } else {
        to.items.push_back(std::move(item));
    }
}

}  // namespace rpcrdma::detail
