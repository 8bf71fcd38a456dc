#include "tests/support/catch.hpp"
#include "tests/transport/provider/verbs/mock_verbs.hpp"
#include "tools/conform/arena_memory.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/pool.hpp>

namespace rpcrdma::detail::verbs {
namespace {

using conform::arena_memory;
using test::mock_verbs;

result<ibv_mr*> register_local(auto& registry, const xdr::bytes& memory) {
    return registry.register_local(*arena_of(memory), IBV_ACCESS_LOCAL_WRITE);
}

TEST_CASE_METHOD(mock_verbs, "a domain registers an arena whole and once until either of them ends", "[verbs]") {
    auto pd = make_domain();
    xdr::bytes memory = arena_memory(5000);
    const ibv_mr* mr = register_local(*pd, memory.slice(100, 1)).value();
    CHECK(mr->addr == memory.data());
    CHECK(mr->length == 5000);
    CHECK(register_local(*pd, memory).value() == mr);
    CHECK(register_local(*make_domain(), memory).value() != mr);
    CHECK(budget->taken() == 5000);

    if (GENERATE(true, false)) {
        pd.reset();
    } else {
        memory = {};
    }
    CHECK(regions.empty());
    CHECK(budget->taken() == 0);
}

TEST_CASE_METHOD(mock_verbs, "domains share the pin budget to its last byte", "[verbs][limits]") {
    const auto first = make_domain();
    const auto second = make_domain();
    xdr::bytes most = arena_memory((1 << 20) - 100);
    REQUIRE(register_local(*first, most));
    CHECK(register_local(*second, arena_memory(101)).error() == errc::pin_budget_exhausted);
    CHECK(register_local(*second, arena_memory(100)));
    most = {};
    CHECK(register_local(*second, arena_memory(101)));
}

TEST_CASE_METHOD(mock_verbs, "a domain that is out of budget has pools give up their idle memory", "[verbs][limits]") {
    const auto pd = make_domain();
    const xdr::pool memory;
    xdr::bytes block = memory.take(1 << 20);
    REQUIRE(register_local(*pd, block));
    CHECK(register_local(*pd, arena_memory(1)).error() == errc::pin_budget_exhausted);
    block = {};
    CHECK(memory.mapped_bytes() > 0);
    CHECK(register_local(*pd, arena_memory(1)));
    CHECK(memory.mapped_bytes() == 0);
}

TEST_CASE_METHOD(mock_verbs, "a registration that fails costs no budget", "[verbs]") {
    const auto pd = make_domain();
    const xdr::bytes memory = arena_memory(100);
    register_error = EINVAL;
    CHECK(register_local(*pd, arena_memory(100)).error() == errc::registration_failed);
    CHECK(budget->taken() == 0);
    register_error = ENOMEM;  // After this one it reclaims, and tries again.
    CHECK(register_local(*pd, memory));
    CHECK(budget->taken() == 100);
}

TEST_CASE_METHOD(mock_verbs, "a pin cache never gives a new arena the MR of one that has gone", "[verbs]") {
    mr_cache cache{make_domain()};
    const xdr::bytes lasting = arena_memory(1);
    const ibv_mr* lasting_mr = register_local(cache, lasting).value();
    for (std::uint32_t size = 2; size < 100; ++size) {
        const xdr::bytes memory = arena_memory(size);
        const ibv_mr* mr = register_local(cache, memory).value();
        REQUIRE(registrations_made == size);
        CHECK(mr->length == size);
        CHECK(register_local(cache, memory).value() == mr);
        CHECK(register_local(cache, lasting).value() == lasting_mr);
    }
}

}  // namespace
}  // namespace rpcrdma::detail::verbs
