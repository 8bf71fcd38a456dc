#include "tests/support/catch.hpp"
#include "transport/rpc/deadline_queue.hpp"
#include "transport/support/fifo.hpp"
#include "transport/support/xid_table.hpp"

#include <deque>
#include <random>

namespace rpcrdma::detail {
namespace {

TEST_CASE("a fifo keeps its order while it grows with its end wrapped round", "[containers]") {
    std::minstd_rand random{GENERATE(1U, 2U, 3U)};
    fifo<int> queue;
    std::deque<int> model;
    for (int next = 0; next < 1000; ++next) {
        queue.push(next);
        model.push_back(next);
        if (random() % 3 == 0) {
            REQUIRE(queue.pop() == model.front());
            model.pop_front();
        }
    }
    std::vector<int> rest(2000);
    rest.resize(queue.pop_into(rest));
    CHECK(std::ranges::equal(rest, model));
    CHECK(queue.empty());
}

TEST_CASE("XIDs that wrap or share a bucket are told apart", "[containers]") {
    struct entry {
        std::uint32_t xid;
        entry* next_in_bucket = nullptr;
    };
    std::array<entry, 5> entries{{{0xfffffffe}, {0xffffffff}, {0}, {4}, {8}}};
    xid_table<entry> table{4};
    for (entry& each : entries) { table.add(table.place_of(each.xid), each); }
    table.remove(table.place_of(4));
    for (entry& each : entries) { CHECK(table.place_of(each.xid) == (each.xid == 4 ? nullptr : &each)); }
}

TEST_CASE("deadlines come earliest first however they were added", "[containers]") {
    std::minstd_rand random{GENERATE(1U, 2U, 3U)};
    std::vector<deadline_queue::entry> entries(300);
    deadline_queue queue;
    int now = 0;
    for (auto& each : entries) {
        random() % 2 == 0 ? queue.add_unstamped(each) : queue.add(each, time_point{duration{random() % 1000}});
        if (random() % 4 == 0) { queue.stamp(time_point{duration{now += 10}}); }
        if (random() % 4 == 0) { queue.remove(each); }
    }
    queue.stamp(time_point{duration{now}});

    std::vector<time_point> order;
    for (; !queue.empty(); queue.remove(queue.first())) { order.push_back(queue.first().deadline()); }
    REQUIRE(order.size() > 150);
    CHECK(std::ranges::is_sorted(order));
    CHECK(order.back() < time_point::max());
}

}  // namespace
}  // namespace rpcrdma::detail
