#include "tests/support/catch.hpp"
#include "transport/loop/epoll_loop.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

namespace rpcrdma::detail {
namespace {

using namespace std::chrono_literals;

/// A descriptor that is readable and writable.
struct ready_descriptor {
    ready_descriptor() = default;
    ready_descriptor(const ready_descriptor&) = delete;
    ready_descriptor& operator=(const ready_descriptor&) = delete;
    ~ready_descriptor() { ::close(number); }

    int number = ::eventfd(1, EFD_CLOEXEC);
};

struct running_loop {
    void run_until(const std::function<bool()>& done) {
        for (int turn = 0; turn < 60 && !done(); ++turn) { event_loop.run(1000); }
        REQUIRE(done());
    }
    void run_a_while() {
        for (int turn = 0; turn < 5; ++turn) { event_loop.run(0); }
    }
    bool shows_work() {
        pollfd asked{.fd = event_loop.descriptor(), .events = POLLIN, .revents = 0};
        return ::poll(&asked, 1, 0) == 1;
    }

    epoll_loop event_loop;
    std::string trace;
};

TEST_CASE_METHOD(running_loop, "an epoll loop runs deferred work before work that has yielded", "[loop]") {
    task deferred{[&] { trace += " deferred"; }};
    task yielded{[&] { trace += " yielded"; }};
    event_loop.post([&] {
        event_loop.yield_to(yielded);
        event_loop.defer(deferred);
        event_loop.defer(deferred);
        trace += "posted";
    });
    CHECK(trace.empty());
    run_a_while();
    CHECK(trace == "posted deferred yielded");
}

TEST_CASE_METHOD(running_loop, "an epoll loop fires timers in the order of their last times", "[loop]") {
    const auto first = event_loop.make_timer([&] { trace += 'a'; });
    const auto second = event_loop.make_timer([&] { trace += 'b'; });
    const auto cancelled = event_loop.make_timer([&] { trace += 'c'; });
    const time_point now = event_loop.now();
    first->set(now + 1h);
    second->set(now + 3ms);
    cancelled->set(now + 1ms);
    first->set(now + 2ms);
    cancelled->cancel();
    run_until([&] { return trace.size() >= 2; });
    CHECK(trace == "ab");
}

TEST_CASE_METHOD(running_loop, "an epoll loop answers each wait once", "[loop]") {
    const ready_descriptor ready;
    const auto watched = event_loop.make_watch(
        ready.number, [&](readiness state) { trace += state == readiness::readable ? 'r' : 'w'; });
    watched->wait(readiness::readable);
    watched->wait(readiness::writable);
    run_a_while();
    CHECK(trace == "rw");
    CHECK_FALSE(shows_work());

    watched->wait(readiness::readable);
    watched->cancel();
    run_a_while();
    CHECK(trace == "rw");
}

TEST_CASE_METHOD(running_loop, "an epoll loop forgets a watch that ends while its event is in the batch", "[loop]") {
    const std::array<ready_descriptor, 2> ready;
    std::vector<std::unique_ptr<watch>> watches;
    for (const ready_descriptor& each : ready) {
        watches.push_back(event_loop.make_watch(each.number, [&](readiness) {
            trace += 'x';
            watches.clear();
        }));
        watches.back()->wait(readiness::readable);
    }
    run_a_while();
    CHECK(trace == "x");
}

TEST_CASE_METHOD(running_loop, "an epoll loop's descriptor is readable just while it has work", "[loop]") {
    task work{[&] { trace += 'x'; }};
    CHECK_FALSE(shows_work());
    if (GENERATE(true, false)) {
        event_loop.yield_to(work);
    } else {
        event_loop.post([&] { work.run(); });
    }
    CHECK(shows_work());
    event_loop.run(0);
    CHECK(trace == "x");
    CHECK_FALSE(shows_work());
}

TEST_CASE_METHOD(running_loop, "an epoll loop takes posts and wakeups from other threads", "[loop][threads]") {
    const auto wakeup = event_loop.make_wakeup([&] { trace += 'w'; });
    const std::jthread other{[&] {
        event_loop.post([&] { trace += 'p'; });
        wakeup->signal();
    }};
    std::thread::id worker;
    event_loop.run_blocking([&] { worker = std::this_thread::get_id(); }, [&] { trace += 'd'; });
    run_until([&] { return trace.size() == 3; });
    std::ranges::sort(trace);
    CHECK(trace == "dpw");
    CHECK(worker != std::thread::id{});
    CHECK(worker != std::this_thread::get_id());
}

}  // namespace
}  // namespace rpcrdma::detail
