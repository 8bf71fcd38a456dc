#include "transport/rdma/reply_drain.hpp"

namespace rpcrdma::detail {

void reply_drain::begin() noexcept {
    if (!has_begun_) { was_idle_ = !ring_.awaits_completion(); }
    has_begun_ = true;
    post_read();
}

bool reply_drain::is_sending() const noexcept {
    if (lost_reply_ || ring_.waiting_sends() > 0) { return true; }
    if (qp_.caps().tracks_delivery) { return qp_.has_undelivered(); }
    if (qp_.parameters().read_depth == 0) { return ring_.awaits_completion(); }
    // An idle client that leaves as we shut down answers no Read, but has not been cut off.
    if (was_idle_ && link_.cause() == errc::peer_closed) { return false; }
    return open_reads_ > 0 || covered_replies_ != replies_made();
}

std::uint64_t reply_drain::replies_made() const noexcept {
    return counts_.inline_replies + counts_.write_chunk_replies + counts_.long_replies;
}

void reply_drain::post_read() noexcept {
    if (!link_.is_open() || qp_.caps().tracks_delivery || qp_.parameters().read_depth == 0) { return; }
    if (covered_replies_ == replies_made()) { return; }
    try {
        ring_.add_read({.lkey = unchecked_key}, unchecked_key, 0, this);
        ++open_reads_;
        covered_replies_ = replies_made();
        link_.flush_soon();
    } catch (...) { link_.close(caught_error()); }
}

}  // namespace rpcrdma::detail
