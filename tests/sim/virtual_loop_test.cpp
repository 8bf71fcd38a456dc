#include "tests/sim/virtual_loop.hpp"
#include "tests/support/catch.hpp"

namespace rpcrdma::sim {

using namespace std::chrono_literals;

TEST_CASE("virtual timers fire by their time and then in the order in which they were set", "[sim][loop]") {
    virtual_loop loop;
    const time_point start = loop.now();
    std::string order;
    const auto noting = [&](char name) { return loop.make_timer([&order, name] { order += name; }); };
    const std::array timers{noting('a'), noting('b'), noting('c'), noting('d')};
    for (const auto& each : timers) { each->set(start + 2s); }
    timers[0]->set(start + 2s);
    timers[2]->set(start + 1s);
    timers[3]->cancel();

    loop.run_until_idle();
    CHECK(order.empty());
    CHECK(loop.run_until([&] { return !order.empty(); }, 1h));
    CHECK(loop.now() == start + 1s);
    loop.advance(5s);
    CHECK(order == "cba");
    CHECK(loop.now() == start + 6s);
}

TEST_CASE("a virtual turn ends with its deferred tasks and yielded ones come last", "[sim][loop]") {
    virtual_loop loop;
    std::string order;
    detail::task deferred{[&] { order += "deferred "; }};
    detail::task yielded{[&] { order += "yielded"; }};
    loop.post([&] {
        loop.yield_to(yielded);
        loop.run_blocking([&] { order += "work "; }, [&] { order += "done "; });
        loop.defer(deferred);
        loop.defer(deferred);
        order += "posted ";
    });

    CHECK(order.empty());
    loop.run_until_idle();
    CHECK(order == "posted deferred work done yielded");
}

TEST_CASE("a task that always yields does not stop the virtual clock", "[sim][loop]") {
    virtual_loop loop;
    detail::task spin{[&] { loop.yield_to(spin); }};
    std::unique_ptr<detail::timer> deadline = loop.make_timer([&] { deadline.reset(); });
    const time_point due = loop.now() + 60s;
    deadline->set(due);
    loop.yield_to(spin);

    CHECK_FALSE(loop.run_until([&] { return !deadline; }, 59s));
    CHECK(loop.run_until([&] { return !deadline; }, 1h));
    CHECK(loop.now() == due);
}

}  // namespace rpcrdma::sim
