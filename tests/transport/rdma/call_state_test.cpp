#include "tests/support/catch.hpp"
#include "transport/rdma/call_state.hpp"

namespace rpcrdma::detail {
namespace {

using enum call_event;

std::optional<call_state> after(std::initializer_list<call_event> events) {
    std::optional state = call_state::done;
    for (const call_event each : events) { state = state ? next_state(*state, each) : std::nullopt; }
    return state;
}

TEST_CASE("a reply does not end a call before its fence", "[call-state][rfc8166-4.4.1]") {
    CHECK(after({sent, replied}) == call_state::fencing);
    CHECK(after({sent, replied, fenced}) == call_state::done);
    CHECK_FALSE(after({sent, fenced}));
    CHECK_FALSE(after({sent, replied, replied}));
}

TEST_CASE("an abandoned call keeps its record until its reply comes", "[call-state][rfc8166-3.3.1]") {
    CHECK(after({sent, abandoned}) == call_state::abandoned);
    CHECK_FALSE(after({sent, abandoned, sent}));
    CHECK(after({sent, abandoned, replied}) == call_state::done);
    CHECK(after({sent, replied, abandoned}) == call_state::done);
}

TEST_CASE("closing the connection ends a call in any state", "[call-state]") {
    const call_state from = GENERATE(call_state::awaiting_reply, call_state::fencing, call_state::abandoned);
    CHECK(next_state(from, closed) == call_state::done);
}

}  // namespace
}  // namespace rpcrdma::detail
