#pragma once

#include "transport/rdma/send_ring.hpp"
#include "transport/support/guard.hpp"

namespace rpcrdma::detail {

/// Finds a peer whose host has died, which a device does not do while it has nothing to send. A silent peer gets an
/// RDMA Read or Write of no bytes. Its device answers that by itself, so a peer that is only idle or paused is kept.
class heartbeat {
public:
    /// On iWARP a Write completes once TCP has it, and a client may not Read.
    [[nodiscard]] static bool works_on(const queue_pair& qp) noexcept {
        return qp.parameters().read_depth > 0 || qp.caps().completes_at_peer;
    }

    /// `on_beat` gets errc::peer_dead within one and a half times `limit` of the peer's death. With no error, it
    /// flushes the ring if that has something waiting.
    heartbeat(loop& event_loop, duration limit, const queue_pair& qp, send_ring& ring,
              std::function<void(std::error_code)> on_beat)
        : loop_{event_loop},
          interval_{std::max<duration>(limit / beats_per_limit, min_interval)},
          reads_{!qp.caps().completes_at_peer},
          ring_{ring},
          timer_{event_loop.make_timer([this, on_beat = std::move(on_beat)] { on_beat(beat()); })} {
        // The beats fall between those of the peer, because siw fails a Read of no bytes that meets a Send of its own.
        timer_->set(loop_.now() + interval_ / 2);
    }
    heartbeat(const heartbeat&) = delete;
    heartbeat& operator=(const heartbeat&) = delete;

    void on_completion() noexcept { silent_beats_ = 0; }
    void stop() noexcept { timer_->cancel(); }

private:
    static constexpr int beats_per_limit = 4;
    static constexpr std::chrono::milliseconds min_interval{250};

    [[nodiscard]] std::error_code beat() noexcept try {
        timer_->set(loop_.now() + interval_);
        ++silent_beats_;
        // The first beat after a completion may come at once. Other work that we wait for has the stall timer.
        if (silent_beats_ == 2 && !ring_.awaits_completion()) {
            probe();
            is_probing_ = true;
        } else if (silent_beats_ <= 2) {
            is_probing_ = false;
        }
        return is_probing_ && silent_beats_ >= 2 + beats_per_limit ? errc::peer_dead : std::error_code{};
    } catch (...) { return caught_error(); }

    void probe() {
        if (reads_) {
            ring_.add_read({.lkey = unchecked_key}, unchecked_key, 0, nullptr);
            return;
        }
        work_request& work = ring_.add(opcode::write);
        work.signaled = true;
        work.rkey = unchecked_key;
        work.remote_offset = 0;
    }

    loop& loop_;
    duration interval_;
    bool reads_;
    bool is_probing_ = false;
    std::int64_t silent_beats_ = 0;
    send_ring& ring_;
    std::unique_ptr<timer> timer_;
};

}  // namespace rpcrdma::detail
