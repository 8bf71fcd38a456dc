#include "tests/support/catch.hpp"
#include "tools/gateway/reply_cache.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;
using gateway::reply_cache;

struct small_cache {
    /// Whether the call had to run.
    bool run(const std::string& host, std::uint32_t xid, const gateway::outcome& ended = {}) {
        const gateway::call_key key{host, {xid}};
        if (!cache.start(key, {}, now).is_new) { return false; }
        CHECK(cache.finish(key, ended, now).empty());
        return true;
    }

    reply_cache cache{{.max_bytes = 64 << 10, .max_reply_bytes = 1000, .max_duplicates = 2}};
    reply_cache::time_point now;
};

TEST_CASE_METHOD(small_cache, "a busy host pushes only its own replies out of the gateway's cache", "[gateway]") {
    run("quiet", 1);
    for (std::uint32_t xid = 0; xid < 1000; ++xid) { run("busy", xid); }
    CHECK_FALSE(run("quiet", 1));
    CHECK_FALSE(run("busy", 999));
    CHECK(run("busy", 1));
}

TEST_CASE_METHOD(small_cache, "the gateway forgets a reply that is old or large or of a call that did not run",
                 "[gateway]") {
    run("host", 1);
    run("host", 2, {.results = xdr::bytes::allocate(1004)});
    run("host", 3, {.error = errc::auth_error});
    run("host", 4, {.error = errc::connection_lost});
    now += 299s;
    CHECK_FALSE(run("host", 1));
    for (const std::uint32_t xid : {2U, 3U, 4U}) { CHECK(run("host", xid)); }
    now += 1s;
    CHECK(run("host", 1));
}

TEST_CASE_METHOD(small_cache, "only so many copies wait for a call that is under way", "[gateway]") {
    const gateway::call_key key{"host", {1}};
    REQUIRE(cache.start(key, {}, now).is_new);
    for (int copy = 1; copy <= 5; ++copy) {
        CHECK(static_cast<bool>(cache.start(key, {}, now).known.error) == (copy > 2));
    }
    CHECK(cache.finish(key, {}, now).size() == 2);
}

}  // namespace
}  // namespace rpcrdma::test
