#include "tests/support/catch.hpp"
#include "tests/support/text.hpp"
#include "tools/common/input.hpp"
#include "tools/rpcping/ping_service.hpp"
#include "tools/rpcping/program_names.hpp"
#include "tools/rpcping/report.hpp"

#include <rpcrdma/error.hpp>

namespace rpcping {
namespace {

using namespace std::chrono_literals;
using namespace tools;
using rpcrdma::address;
using rpcrdma::errc;
using rpcrdma::transport;
using rpcrdma::test::has;

std::string complaint(const std::function<void()>& parse) {
    try {
        parse();
    } catch (const std::invalid_argument& thrown) { return thrown.what(); }
    return "no complaint";
}

TEST_CASE("a size reads as people type it", "[input]") {
    const auto [text, bytes] = GENERATE(table<const char*, std::uint64_t>({{"0", 0},
                                                                           {"010", 10},
                                                                           {"4k", 4096},
                                                                           {"4K", 4096},
                                                                           {"4 KiB", 4096},
                                                                           {"1MiB", 1 << 20},
                                                                           {"1m", 1 << 20},
                                                                           {"1.5M", 3 << 19},
                                                                           {"0x1000", 4096},
                                                                           {"0X1b", 27},
                                                                           {"512B", 512}}));
    CHECK(parse_size(text, 0, 1 << 30) == bytes);
}

TEST_CASE("a size that is ambiguous or out of range is quoted with the reason", "[input]") {
    const auto row = GENERATE(table<std::string, const char*>({{"4KB", "ambiguous"},
                                                               {"2g", "out of range"},
                                                               {"-1", "out of range"},
                                                               {"99999999999999999999999", "out of range"},
                                                               {"0.3k", "whole"},
                                                               {"", "not a size"},
                                                               {"k", "not a size"},
                                                               {"4q", "not a size"},
                                                               {"0x", "not a size"},
                                                               {"0x-1", "not a size"},
                                                               {"nan", "not a size"},
                                                               {"-nan", "not a size"}}));
    const std::string said = complaint([&] { parse_size(std::get<0>(row), 0, 1 << 30); });
    CAPTURE(said);
    CHECK(has(said, "'" + std::get<0>(row) + "'"));
    CHECK(has(said, std::get<1>(row)));
}

TEST_CASE("counts and times and programs have units and names of their own", "[input]") {
    CHECK(parse_count("10k", 1, 1'000'000) == 10'000);
    CHECK(has(complaint([] { parse_number("1k", 0, 5000); }), "not a number"));
    CHECK(parse_time("0.25") == 250ms);
    CHECK(parse_time("200ms") == 200ms);
    CHECK(parse_time("2m") == 2min);
    CHECK(has(complaint([] { parse_time("0"); }), "out of range"));
    CHECK(parse_program("NFS") == 100003);
    CHECK(parse_program("0x20049001") == parse_program("ping"));
    CHECK(has(complaint([] { parse_program("0x100000000"); }), "0 to 4294967295"));
}

TEST_CASE("a target is a name or an address or a URL", "[input]") {
    CHECK(parse_target("IWARP", "filer", {}) == address{transport::iwarp, "filer", 20049});
    CHECK(parse_target("rdma", "filer:7", 7) == address{transport::rdma, "filer", 7});
    CHECK(parse_target("verbs", "[::1]:7", {}) == address{transport::verbs, "::1", 7});
    CHECK(parse_target("verbs", "[::1]", 7) == address{transport::verbs, "::1", 7});
    CHECK(parse_target("verbs", "2001:db8::2", 7) == address{transport::verbs, "2001:db8::2", 7});
    CHECK(parse_target("iwarp", "RDMA://filer/", 7) == address{transport::iwarp, "filer", 7});
    CHECK(parse_target("verbs://filer:7", "", {}) == address{transport::verbs, "filer", 7});

    CHECK(has(complaint([] { parse_target("iwarp", "filer:20049", 7); }), "--port is 7"));
    CHECK(has(complaint([] { parse_target("iwarp", "verbs://filer", {}); }), "names another"));
    CHECK(parse_target("tcp", "filer", {}) == address{transport::tcp, "filer", 2049});
    CHECK(has(complaint([] { parse_target("rdma", "tcp://filer", {}); }), "names another"));
    CHECK(has(complaint([] { parse_target("tcp", "rdma://filer", {}); }), "names another"));
    CHECK(has(complaint([] { parse_target("udp", "filer", {}); }), "'udp'"));
    CHECK(has(complaint([] { parse_target("rdma", "::1:20049", {}); }), "[::1]:20049"));
    CHECK(has(complaint([] { parse_target("rdma", "", {}); }), "must follow"));
}

TEST_CASE("percentiles are within their stated error", "[histogram]") {
    histogram odd;
    histogram all;
    CHECK(all.percentile(50) == 0ns);
    for (int index = 1; index <= 100'000; ++index) { (index % 2 == 1 ? odd : all).add(index * 37ns); }
    all.add(odd);
    CHECK(all.percentile(0) == 37ns);
    CHECK(all.percentile(100) == 3700us);
    for (const int percent : {1, 10, 50, 90, 99}) {
        CHECK(abs(all.percentile(percent) - percent * 37us) <= percent * 37'000ns * 4 / 1000);
    }
}

TEST_CASE("the checksum is CRC32c", "[ping]") {
    CHECK(crc32c(rpcrdma::xdr::bytes::copy_of("123456789")) == 0xe3069283);
}

TEST_CASE("a failure names its stage and its cure", "[report]") {
    const auto [error, stage, cure] = GENERATE(table<errc, const char*, const char*>({
        {errc::host_not_found, "address", "spelling"},
        {errc::no_device, "device", "rdma link add"},
        {errc::memlock_exhausted, "memory", "`ulimit -l` is"},
        {errc::pool_exhausted, "memory", "max_pool_bytes"},
        {errc::descriptors_exhausted, "limit", "`ulimit -n`"},
        {errc::no_route, "route", "ip route"},
        {errc::handshake_timed_out, "handshake", "plain TCP RPC"},
        {errc::wrong_transport_version, "call", "it speaks versions 2 to 3"},
        {errc::connection_lost, "call", "the peer closed"},
        {errc::timed_out_unsent, "call", " ms; the last connection failed: the peer closed"},
    }));
    const failure told = diagnose({}, error, {.versions = {2, 3}}, errc::peer_closed);
    CHECK(told.stage == stage);
    CHECK(has(told.message, cure));
}

}  // namespace
}  // namespace rpcping
