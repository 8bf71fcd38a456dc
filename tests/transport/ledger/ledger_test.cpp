#include "tests/sim/virtual_loop.hpp"
#include "tests/support/catch.hpp"
#include "transport/ledger/account.hpp"

#include <deque>

namespace rpcrdma::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t mib = 1 << 20;

struct books {
    /// A connection that takes what it has asked for as soon as it is woken.
    struct connection {
        connection(books& all, const std::string& host, memory_use use = memory_use::records)
            : own{std::make_shared<account>(all.book, host)}, room{own, use, all.event_loop, [this] { go_on(); }} {}

        void ask(std::size_t size, std::size_t count = 1, std::size_t parked = 0) {
            wanted.insert(wanted.end(), count, size);
            parked_bytes = parked;
            go_on();
        }
        void go_on() {
            while (!wanted.empty()) {
                std::optional<charge> granted = room.take(wanted.front(), parked_bytes);
                if (!granted) { return; }
                held.push_back(std::move(*granted));
                wanted.pop_front();
            }
        }

        std::shared_ptr<account> own;
        std::deque<std::size_t> wanted;
        std::size_t parked_bytes = 0;
        std::deque<charge> held;
        claim room;
    };

    connection& add(const std::string& host, memory_use use = memory_use::records) {
        return open.emplace_back(*this, host, use);
    }
    [[nodiscard]] std::size_t total() const {
        snapshot seen;
        book->report(seen);
        return seen.memory.calls + seen.memory.reserved + seen.memory.replies;
    }
    void settle() { event_loop.advance(1ms); }

    sim::virtual_loop event_loop;
    /// That leaves 768 MiB for calls and replies, of which 192 are the reserve.
    std::shared_ptr<ledger> book = std::make_shared<ledger>(ledger_limits{1024 * mib, 1024 * mib, 16 * mib});
    std::deque<connection> open;
};

TEST_CASE_METHOD(books, "a host may hold as much as it leaves for the others", "[ledger]") {
    connection& first = add("a");
    first.ask(mib, 1000);
    CHECK(first.held.size() == 288);
    connection& second = add("b");
    second.ask(mib, 1000);
    CHECK(second.held.size() == 144);

    connection& beside_first = add("a");
    beside_first.ask(mib);
    CHECK(beside_first.held.empty());
    first.wanted.clear();
    first.room.withdraw();
    first.held.clear();
    settle();
    CHECK(beside_first.held.size() == 1);
    CHECK(second.held.size() == 288);
}

TEST_CASE_METHOD(books, "a connection that holds nothing passes the stalled ones of its own host", "[ledger]") {
    for (int count = 0; count < 16; ++count) { add("a").ask(mib, 128); }
    connection& fresh = add("a");
    fresh.ask(mib, 2);
    CHECK(fresh.held.size() == 1);
    fresh.held.clear();
    settle();
    CHECK(fresh.held.size() == 1);
}

TEST_CASE_METHOD(books, "the reserve outlasts a hundred stalled hosts of any appetite", "[ledger]") {
    const std::size_t size = GENERATE(mib / 16, mib, mib * 3 / 2, 16 * mib, 2000 * mib);
    add("first").ask(1);
    for (int host = 0; host < 100; ++host) { add(std::to_string(host)).ask(size, 128); }
    connection& polite = add("polite");
    polite.ask(mib + 4096);
    CHECK(polite.held.size() == 1);
    CHECK(total() <= 768 * mib);
    CHECK_FALSE(book->starving());
}

TEST_CASE_METHOD(books, "a host that cannot have even the reserve starves until it is first to be served", "[ledger]") {
    for (int host = 0; host < 768; ++host) { add(std::to_string(host)).ask(mib); }
    CHECK_FALSE(book->starving());
    connection& late = add("late");
    late.ask(mib);
    connection& later = add("later");
    later.ask(1);
    CHECK(book->starving());
    open.front().held.clear();
    settle();
    CHECK(late.held.size() == 1);
    CHECK(later.held.empty());
}

TEST_CASE_METHOD(books, "claims that hold some and want more do not wait for each other for ever", "[ledger]") {
    const bool is_one_host = GENERATE(false, true);
    for (int count = 0; count < 3; ++count) { add(is_one_host ? "same" : std::to_string(count)).ask(mib); }
    for (connection& each : open) { each.ask(900 * mib, 1, mib); }
    for (std::size_t round = 0; round < open.size(); ++round) {
        settle();
        const auto is_served = [](const connection& each) { return each.held.size() == 2; };
        REQUIRE(std::ranges::count_if(open, is_served) == 1);
        std::ranges::find_if(open, is_served)->held.clear();
    }
    CHECK(total() == 0);
}

TEST_CASE_METHOD(books, "nothing more is reserved for a connection whose replies are not leaving", "[ledger]") {
    connection& reader = add("a", memory_use::reserved);
    level unsent{reader.own, memory_use::replies};
    unsent.set(12 * mib);
    reader.ask(mib, 128);
    CHECK(reader.held.size() == 4);
    connection& other = add("a", memory_use::reserved);
    other.ask(mib, 2);
    CHECK(other.held.size() == 2);
    unsent.set(10 * mib);
    settle();
    CHECK(reader.held.size() == 6);
}

}  // namespace
}  // namespace rpcrdma::detail
