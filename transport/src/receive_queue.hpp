#pragma once

#include "transport/src/queue_plan.hpp"
#include "xdr/src/bytes_access.hpp"

#include <rpcrdma/statistics.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <vector>

namespace rpcrdma::detail {

/// The Receives of one connection. Buffers are made when they are first needed, and posted in batches.
/// A message stays in its buffer for as long as anyone refers to it; the next batch then takes a new one.
class receive_queue {
public:
    receive_queue(queue_pair& device, const queue_plan& plan, std::uint32_t buffer_bytes, std::size_t max_pool_bytes,
                  counters& tally);

    /// Those that are posted or await flush(), and whose message has not been taken.
    [[nodiscard]] std::uint32_t available() const noexcept { return available_; }
    /// Makes at least `count` available, within the queue's depth. After an error there are fewer.
    [[nodiscard]] std::error_code reserve(std::uint32_t count) {
        return available_ >= count ? std::error_code{} : refill(count);
    }
    [[nodiscard]] std::error_code flush();

    /// Follow it with recycle() once the message has been passed on.
    [[nodiscard]] xdr::bytes take(const completion& done) {
        --available_;
        return copies_out_ ? copy_out(done) : bytes_access::first_of_unique(slots_[done.id].buffer, done.length);
    }
    void recycle(const completion& done) noexcept { free_.push_back(static_cast<std::uint32_t>(done.id)); }

private:
    struct slot {
        xdr::bytes buffer;
        std::uint32_t key = 0;
    };

    [[nodiscard]] xdr::bytes copy_out(const completion& done);
    [[nodiscard]] std::error_code refill(std::uint32_t count);
    [[nodiscard]] std::error_code renew(slot& spent);
    [[nodiscard]] bool too_many_kept() const noexcept;

    queue_pair& device_;
    counters& tally_;
    xdr::pool memory_;
    std::uint32_t buffer_bytes_;
    std::uint32_t depth_;
    std::uint32_t batch_;
    std::uint32_t available_ = 0;
    /// The application keeps so many buffers that further messages are copied out, to pin no more.
    bool copies_out_ = false;
    std::vector<slot> slots_;
    std::vector<std::uint32_t> free_;
    std::vector<receive_request> staged_;
    std::size_t staged_count_ = 0;
};

}  // namespace rpcrdma::detail
