#include "tests/support/catch.hpp"
#include "transport/src/credit_window.hpp"

namespace rpcrdma::detail {
namespace {

TEST_CASE("a credit window holds the second call until a reply grants credits", "[credits][rfc8166-3.3.3]") {
    credit_window window{32};
    REQUIRE(window.has_room());
    window.on_call();
    CHECK_FALSE(window.has_room());
    window.on_reply(2);
    CHECK(window.limit() == 2);
    CHECK(window.in_flight() == 0);
}

TEST_CASE("a credit window keeps a grant between one and what it asked for", "[credits][rfc8166-3.3.1]") {
    const auto [granted, limit] =
        GENERATE(table<std::uint32_t, std::uint32_t>({{0, 1}, {1, 1}, {32, 32}, {33, 32}, {0xffffffff, 32}}));
    credit_window window{32};
    window.on_call();
    window.on_reply(granted);
    CHECK(window.limit() == limit);
}

TEST_CASE("a credit window that shrinks has no room until enough calls have ended", "[credits][rfc8166-3.3.1]") {
    credit_window window{32};
    window.on_call();
    window.on_reply(5);
    while (window.has_room()) { window.on_call(); }
    CHECK(window.in_flight() == 5);
    for (int reply = 0; reply < 4; ++reply) {
        CHECK_FALSE(window.has_room());
        window.on_reply(2);
    }
    CHECK(window.has_room());
}

}  // namespace
}  // namespace rpcrdma::detail
