#include "tests/support/catch.hpp"
#include "tests/transport/rdma/mock_queue_pair.hpp"
#include "transport/rdma/receive_queue.hpp"

#include <set>

namespace rpcrdma::detail {
namespace {

struct queue_on_mock {
    static constexpr std::uint32_t depth = 8;

    void reserve(std::uint32_t count) {
        REQUIRE_FALSE(queue.reserve(count));
        REQUIRE_FALSE(queue.flush());
    }
    /// A message of one byte lands in the oldest Receive.
    xdr::bytes receive(std::size_t content) {
        const receive_request oldest = qp.receives.at(used++);
        *oldest.buffer.data = static_cast<std::byte>(content);
        completion done;
        done.set_received(oldest.id, 1);
        xdr::bytes message = queue.take(done);
        queue.recycle(done);
        return message;
    }
    [[nodiscard]] std::size_t buffers() const {
        std::set<const std::byte*> seen;
        for (const receive_request& each : qp.receives) { seen.insert(each.buffer.data); }
        return seen.size();
    }

    test::mock_queue_pair qp;
    counters counts;
    receive_queue queue{qp,
                        {.credits = depth, .receive_batch = 3, .sizes = {.receive_depth = depth}},
                        {.receive_bytes = 1024},
                        1 << 20,
                        counts};
    std::size_t used = 0;
};

TEST_CASE_METHOD(queue_on_mock, "a receive queue posts whole batches and never passes its depth", "[receives]") {
    reserve(1);
    REQUIRE(qp.receives.size() == 3);
    CHECK(qp.receives[0].buffer.length == 1024);
    CHECK(qp.receives[0].buffer.lkey == test::mock_queue_pair::lkey);
    reserve(3);
    CHECK(counts.receive_posts == 1);
    reserve(7);
    CHECK(queue.available() == depth);
    CHECK(buffers() == depth);
}

TEST_CASE_METHOD(queue_on_mock, "a receive queue uses the buffers of dropped messages again", "[receives]") {
    for (std::size_t index = 0; index < 100; ++index) {
        reserve(4);
        receive(index);
    }
    CHECK(buffers() == 6);
    CHECK(counts.copied_bytes == 0);
}

TEST_CASE_METHOD(queue_on_mock, "a receive queue leaves kept messages alone and copies once too many are kept",
                 "[receives]") {
    std::vector<xdr::bytes> kept;
    while (kept.size() < 100) {
        reserve(4);
        kept.push_back(receive(kept.size()));
    }
    for (std::size_t index = 0; index < kept.size(); ++index) {
        REQUIRE(kept[index].size() == 1);
        CHECK(std::to_integer<std::size_t>(*kept[index].data()) == index);
    }
    CHECK(buffers() <= 3 * depth);
    CHECK(counts.copied_bytes >= 100 - 3 * depth);
}

TEST_CASE_METHOD(queue_on_mock, "a receive queue fails only if it cannot make what was asked for", "[receives]") {
    qp.pins_left = 2;
    reserve(2);
    CHECK(queue.available() == 2);
    CHECK(queue.reserve(3) == errc::memlock_exhausted);
    qp.pins_left = 1;
    reserve(3);
    CHECK(qp.receives.size() == 3);
}

}  // namespace
}  // namespace rpcrdma::detail
