#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "xdr/src/arena_state.hpp"

#include <rpcrdma/xdr/arena.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <random>
#include <thread>

namespace rpcrdma::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

struct noting_attachment final : detail::arena_state::attachment {
    explicit noting_attachment(std::string& log) : events{log} {}
    ~noting_attachment() override { events += "deregistered "; }
    std::string& events;
};

}  // namespace

TEST_CASE("a slice keeps its storage alive", "[bytes]") {
    xdr::bytes whole = xdr::bytes::copy_of("hello world");
    CHECK(whole.unique());
    const xdr::bytes part = whole.slice(6, 5);
    CHECK_FALSE(whole.unique());

    whole = {};
    CHECK(part.text() == "world");
    CHECK(part.unique());
}

TEST_CASE("an arena is released after its last slice and after the devices let go", "[arena]") {
    blob memory(64);
    std::string events;
    xdr::bytes slice;
    {
        const xdr::arena arena{memory, [&] { events += "released"; }};
        slice = arena.slice(8, 16, [&] { events += "returned "; });
        detail::arena_of(slice)->attach(&events, std::make_unique<noting_attachment>(events));
        CHECK_THROWS_AS(arena.slice(60, 5), std::out_of_range);
    }
    CHECK(slice.data() == &memory[8]);
    CHECK(events.empty());

    slice = {};
    CHECK(events == "returned deregistered released");
}

TEST_CASE("a pool lends the block that came back last", "[pool]") {
    const xdr::pool pool;
    const std::byte* first = pool.take(5000).data();
    const xdr::bytes again = pool.take(6000);

    CHECK(again.data() == first);
    CHECK(again.size() == 6000);
    CHECK(reinterpret_cast<std::uintptr_t>(first) % 4096 == 0);
    CHECK(detail::arena_of(again)->contains(again.data(), again.size()));
}

TEST_CASE("a pool refuses to pass its limit and makes room from idle blocks", "[pool]") {
    const xdr::pool pool{{.max_bytes = 2 * mebibyte}};
    xdr::bytes first = pool.take(mebibyte);
    xdr::bytes second = pool.take(mebibyte);
    CHECK_FALSE(pool.try_take(1));
    CHECK_THROWS_AS(pool.take(~std::size_t{0}), std::bad_alloc);

    first = second = {};
    CHECK(pool.try_take(2 * mebibyte));
    CHECK(pool.mapped_bytes() == 2 * mebibyte);
}

TEST_CASE("a pool gives idle memory back beyond its idle limit", "[pool]") {
    const xdr::pool pool{{.max_idle_bytes = mebibyte}};
    std::vector<xdr::bytes> blocks(4);
    for (xdr::bytes& block : blocks) { block = pool.take(mebibyte); }
    CHECK(pool.lent_bytes() == 4 * mebibyte);

    blocks.clear();
    CHECK(pool.lent_bytes() == 0);
    CHECK(pool.mapped_bytes() == mebibyte);
}

TEST_CASE("a block outlives its pool", "[pool]") {
    const xdr::bytes block = xdr::pool{}.take(100'000);
    fill(block.span(), 1);
    CHECK(same(block.span(), pattern(100'000, 1)));
}

TEST_CASE("blocks taken and returned on several threads never overlap", "[pool]") {
    const xdr::pool pool{{.max_idle_bytes = mebibyte}};
    std::atomic<int> damaged = 0;
    const auto churn = [&](std::uint32_t seed) {
        std::mt19937 random{seed};
        std::vector<std::pair<xdr::bytes, std::uint32_t>> held(16);
        for (int step = 0; step < 1000; ++step) {
            auto& [block, mark] = held[random() % held.size()];
            if (!same(block.span(), pattern(block.size(), mark))) { ++damaged; }
            block = pool.take(random() % (std::size_t{2} << random() % 17));
            mark = static_cast<std::uint32_t>(random());
            fill(block.span(), mark);
        }
    };
    {
        const std::jthread other{churn, 1};
        churn(2);
    }
    CHECK(damaged == 0);
    CHECK(pool.lent_bytes() == 0);
}

}  // namespace rpcrdma::test
