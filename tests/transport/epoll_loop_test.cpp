#include "tests/support/catch.hpp"
#include "transport/src/epoll_loop.hpp"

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
        for (int turn = 0; turn < 60 && !done(); ++turn) { home.run(1000); }
        REQUIRE(done());
    }
    void run_a_while() {
        for (int turn = 0; turn < 5; ++turn) { home.run(0); }
    }
    bool shows_work() {
        pollfd asked{.fd = home.descriptor(), .events = POLLIN, .revents = 0};
        return ::poll(&asked, 1, 0) == 1;
    }

    epoll_loop home;
    std::string trace;
};

TEST_CASE_METHOD(running_loop, "an epoll loop runs deferred work before work that has yielded", "[loop]") {
    task deferred{[&] { trace += " deferred"; }};
    task yielded{[&] { trace += " yielded"; }};
    home.post([&] {
        home.yield_to(yielded);
        home.defer(deferred);
        home.defer(deferred);
        trace += "posted";
    });
    CHECK(trace.empty());
    run_a_while();
    CHECK(trace == "posted deferred yielded");
}

TEST_CASE_METHOD(running_loop, "an epoll loop fires timers in the order of their last times", "[loop]") {
    const auto first = home.make_timer([&] { trace += 'a'; });
    const auto second = home.make_timer([&] { trace += 'b'; });
    const auto cancelled = home.make_timer([&] { trace += 'c'; });
    const time_point now = home.now();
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
    const auto watched =
        home.make_watch(ready.number, [&](readiness state) { trace += state == readiness::readable ? 'r' : 'w'; });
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
        watches.push_back(home.make_watch(each.number, [&](readiness) {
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
        home.yield_to(work);
    } else {
        home.post([&] { work.run(); });
    }
    CHECK(shows_work());
    home.run(0);
    CHECK(trace == "x");
    CHECK_FALSE(shows_work());
}

TEST_CASE_METHOD(running_loop, "an epoll loop takes posts and wakeups from other threads", "[loop][threads]") {
    const auto wakeup = home.make_doorbell([&] { trace += 'w'; });
    const std::jthread other{[&] {
        home.post([&] { trace += 'p'; });
        wakeup->ring();
    }};
    std::thread::id worker;
    home.run_blocking([&] { worker = std::this_thread::get_id(); }, [&] { trace += 'd'; });
    run_until([&] { return trace.size() == 3; });
    std::ranges::sort(trace);
    CHECK(trace == "dpw");
    CHECK(worker != std::thread::id{});
    CHECK(worker != std::this_thread::get_id());
}

}  // namespace
}  // namespace rpcrdma::detail
