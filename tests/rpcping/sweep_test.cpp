#include "tests/support/catch.hpp"
#include "tools/rpcping/sweep_report.hpp"

namespace rpcping {
namespace {

using namespace std::chrono_literals;
using points = std::vector<std::uint32_t>;

/// A server whose READs go inline up to that size, and take twice as long beyond it.
outcome answer(const call_settings& asked, std::uint32_t most_inline_bytes) {
    const bool fits = asked.size <= most_inline_bytes;
    outcome seen;
    seen.latencies.add(fits ? 10us : 20us);
    seen.first_call = {};
    seen.last_reply = seen.first_call + seen.latencies.percentile(100);
    seen.connection.emplace();
    ++(fits ? seen.counters.inline_replies : seen.counters.write_chunk_replies);
    return seen;
}

std::vector<step> sweep_of(std::string_view text, const measurer& measure) {
    call_settings settings;
    settings.op = operation::read;
    settings.sweep = parse_sweep(text);
    return run_sweep(settings, measure);
}

std::vector<step> sweep_of(std::string_view text, std::uint32_t most_inline_bytes) {
    return sweep_of(text, [&](const call_settings& asked) { return answer(asked, most_inline_bytes); });
}

points sizes_of(const std::vector<step>& steps) {
    points sizes(steps.size());
    std::ranges::transform(steps, sizes.begin(), [](const step& each) { return each.settings.size; });
    return sizes;
}

TEST_CASE("a sweep is an axis with a range or a list", "[sweep]") {
    CHECK(parse_sweep("depth").points == points{1, 2, 4, 8, 16, 32, 64, 128});
    CHECK(parse_sweep("Sizes").axis == sweep_axis::size);
    CHECK(parse_sweep("size=1k..5KiB").points == points{1024, 2048, 4096, 5120});
    CHECK(parse_sweep("depth=4..1").points == points{1, 2, 4});
    CHECK(parse_sweep("size=1.5k,100").points == points{100, 1536});
    for (const char* wrong : {"", "width", "size=", "size=0..4", "size=1,", "size=1..", "size=16m", "depth=1k"}) {
        CAPTURE(wrong);
        CHECK_THROWS_AS(parse_sweep(wrong), std::invalid_argument);
    }
}

TEST_CASE("a range gains the sizes on either side of the threshold", "[sweep]") {
    CHECK(sizes_of(sweep_of("size=1k..8k", 3000)) == points{1024, 2048, 3000, 3001, 4096, 8192});
    CHECK(sizes_of(sweep_of("size=1k..4k", 2048)) == points{1024, 2048, 2049, 4096});
    CHECK(sizes_of(sweep_of("size=1k..4k", 4095)) == points{1024, 2048, 4095, 4096});
    CHECK(sizes_of(sweep_of("size=1k..4k", 100)) == points{1024, 2048, 4096});
    CHECK(sizes_of(sweep_of("size=1k,4k", 3000)) == points{1024, 4096});
}

TEST_CASE("a sweep ends with the step that fails and before one that is interrupted", "[sweep]") {
    const bool fails = GENERATE(false, true);
    // The second is a trial of the bisection.
    const std::uint32_t last = GENERATE(4096U, 3072U);
    const auto steps = sweep_of("size=1k..8k", [&](const call_settings& asked) {
        if (asked.size != last) { return answer(asked, 3000); }
        outcome ended;
        if (fails) { ended.first_failure = {"call", "lost"}; }
        return ended;
    });
    CHECK(sizes_of(steps) == (fails ? points{1024, 2048, last} : points{1024, 2048}));
}

TEST_CASE("the curve has a rule at the threshold and bars to scale", "[sweep]") {
    const auto steps = sweep_of("size=2k..4k", 3001);
    const std::string curve = as_curve(steps, bar_style::ascii);
    CHECK(curve.substr(curve.find("\n\n") + 1) == R"(
   size  p50 us calls/s                            MB/s
-- calls inline, replies inline -----------------------------------------------
  2 KiB    10.0  100000 #######################   204.8 ################
   3001    10.0  100000 #######################   300.1 #######################
-- calls inline, replies with a Write chunk -----------------------------------
   3002    20.0   50000 ############              150.1 ############
  4 KiB    20.0   50000 ############              204.8 ################
)");
    CHECK(as_curve(steps, bar_style::blocks).find(" 50000 ███████████▌              150.1 ") != std::string::npos);
}

}  // namespace
}  // namespace rpcping
