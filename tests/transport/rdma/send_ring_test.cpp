#include "tests/support/catch.hpp"
#include "tests/transport/rdma/mock_queue_pair.hpp"
#include "transport/rdma/send_ring.hpp"

namespace rpcrdma::detail {
namespace {

using wr_ids = std::vector<std::uint64_t>;

struct ring_on_mock final : send_ring::waiter {
    explicit ring_on_mock(std::uint32_t depth) : ring{qp, depth, counts} {}

    void send(int count) {
        while (count-- > 0) { ring.add(opcode::send); }
        REQUIRE_FALSE(ring.flush());
    }
    [[nodiscard]] wr_ids signaled() const {
        wr_ids found;
        for (const work_request& work : qp.posted) {
            if (work.signaled) { found.push_back(work.wr_id); }
        }
        return found;
    }
    void on_retired() override { ++told; }

    test::mock_queue_pair qp;
    counters counts;
    send_ring ring;
    int told = 0;
};

TEST_CASE("a send ring signals one request in 64 or in a quarter of its depth", "[send-ring]") {
    ring_on_mock deep{1000};
    deep.send(100);
    deep.send(100);
    CHECK(deep.signaled() == wr_ids{63, 127, 191});
    CHECK(deep.counts.send_posts == 2);

    ring_on_mock shallow{40};
    shallow.send(25);
    CHECK(shallow.signaled() == wr_ids{9, 19});
}

TEST_CASE("a full send ring ends with a signaled request and holds the rest back", "[send-ring]") {
    ring_on_mock full{9};
    full.send(12);
    CHECK(full.qp.posted.size() == 9);
    CHECK(full.signaled() == wr_ids{1, 3, 5, 7, 8});
    CHECK(full.ring.waiting_sends() == 3);
    full.send(0);
    CHECK(full.counts.send_context_waits == 3);

    full.ring.retire_through(1);
    full.send(0);
    CHECK(full.qp.posted.size() == 11);
    CHECK(full.signaled().back() == 10);
    full.ring.retire_through(10);
    full.send(0);
    CHECK(full.qp.posted.back().wr_id == 11);
    CHECK_FALSE(full.ring.has_waiting());
}

TEST_CASE("a send ring holds memory until its request retires or the ring is cleared", "[send-ring]") {
    ring_on_mock one{100};
    const xdr::bytes memory = xdr::bytes::allocate(10);
    one.send(1);
    one.ring.hold_for_next(memory);
    one.ring.add(opcode::write);
    one.ring.tell_after_last(one);
    one.send(0);
    CHECK(one.signaled() == wr_ids{1});
    one.ring.retire_through(0);
    CHECK_FALSE(memory.unique());

    const bool completes = GENERATE(true, false);
    if (completes) {
        one.ring.retire_through(1);
    } else {
        one.ring.clear();
    }
    CHECK(memory.unique());
    CHECK(one.told == (completes ? 1 : 0));
}

TEST_CASE("Reads beyond the Read depth wait in a send ring while Sends pass them", "[send-ring][rfc5040-6.1]") {
    ring_on_mock one{100};
    one.qp.agreed.read_depth = 2;
    for (const std::uint32_t rkey : {10U, 11U, 12U}) { one.ring.add_read({}, rkey, 0, rkey == 12 ? &one : nullptr); }
    one.send(0);
    one.send(1);
    REQUIRE(one.qp.posted.size() == 3);
    CHECK(one.qp.posted[2].operation == opcode::send);

    one.ring.retire_through(0);
    one.send(0);
    CHECK(one.qp.posted.back().rkey == 12);
    CHECK(one.signaled() == wr_ids{0, 1, 3});
    CHECK(one.told == 0);
    one.ring.retire_through(3);
    CHECK(one.told == 1);
}

TEST_CASE("a send ring passes on the error of a post", "[send-ring]") {
    ring_on_mock one{4};
    one.qp.post_error = errc::peer_closed;
    one.ring.add(opcode::send);
    CHECK(one.ring.flush() == errc::peer_closed);
}

}  // namespace
}  // namespace rpcrdma::detail
