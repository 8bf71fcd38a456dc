#include "tests/support/catch.hpp"
#include "tools/common/input.hpp"
#include "tools/rpcping/checks.hpp"

#include <rpcrdma/error.hpp>

namespace rpcping {
namespace {

using Catch::Contains;

host_facts sound_host() {
    const rpcrdma::port_info port{.number = 1,
                                  .active = true,
                                  .state = "active",
                                  .mtu = 4096,
                                  .gids = {{"fe80::1", "RoCE v2", "eth2"}, {"192.0.2.1", "RoCE v2", "eth2"}}};
    return {.devices = {{.name = "mlx5_0",
                         .protocol = "RoCE",
                         .active = true,
                         .windows = true,
                         .ports = {port},
                         .survives_fork = true}},
            .max_descriptors = 65536,
            .interface_mtus = {{"eth2", 9000}}};
}

diagnoses troubles_of(const host_facts& host) {
    diagnoses found = check_host(host);
    std::erase_if(found, [](const diagnosis& each) { return each.result < verdict::warning; });
    return found;
}

TEST_CASE("the doctor finds each fault of a host, and only that", "[doctor]") {
    host_facts host = sound_host();
    REQUIRE(troubles_of(host).empty());
    rpcrdma::device_info& device = host.devices.front();
    const auto expect = [&](const std::string& check, verdict result, const std::string& cure) {
        const diagnoses found = troubles_of(host);
        REQUIRE(found.size() == 1);
        CHECK(found.front().check == check);
        CHECK(found.front().result == result);
        CHECK_THAT(found.front().cure, Contains(cure));
    };

    SECTION("no device") {
        host.devices.clear();
        expect("device", verdict::warning, "ibverbs-providers");
    }
    SECTION("a device that cannot be opened") {
        device.error = std::make_error_code(std::errc::permission_denied);
        expect("device", verdict::failed, "/dev/infiniband");
    }
    SECTION("a port that is down") {
        device.active = device.ports.front().active = false;
        expect("port", verdict::failed, "ip link set eth2 up");
    }
    SECTION("small packets") {
        device.ports.front().mtu = 1024;
        expect("mtu", verdict::warning, "ip link set eth2 mtu 4200");
    }
    SECTION("no address") {
        device.ports.front().gids.pop_back();
        expect("gid", verdict::warning, "dev eth2");
    }
    SECTION("little locked memory") {
        host.max_locked_bytes = 64 * 1024;
        expect("memlock", verdict::failed, "LimitMEMLOCK");
        host.ignores_lock_limit = true;
        CHECK(troubles_of(host).empty());
    }
    SECTION("few descriptors") {
        host.max_descriptors = 1024;
        expect("descriptors", verdict::warning, "LimitNOFILE");
    }
    SECTION("no registration") {
        device.registration_error = rpcrdma::errc::memlock_exhausted;
        expect("registration", verdict::failed, "ulimit -l");
    }
    SECTION("no windows") {
        device.windows = false;
        expect("window", verdict::warning, "pooled");
    }
    SECTION("an old kernel") {
        device.survives_fork = false;
        expect("fork", verdict::warning, "RDMAV_FORK_SAFE");
    }
}

TEST_CASE("the doctor finds a route that passes the card by", "[doctor]") {
    CHECK_THAT(check_route(sound_host(), "192.0.2.1").seen, Contains("eth2 of mlx5_0 port 1"));
    CHECK(check_route(sound_host(), "fe80::1%eth2").result == verdict::ok);
    CHECK(check_route(sound_host(), "198.51.100.1").result == verdict::failed);
}

TEST_CASE("a DSCP is a number or a name", "[input]") {
    CHECK(tools::parse_dscp("26") == 26);
    CHECK(tools::parse_dscp("AF31") == 26);
    CHECK(tools::parse_dscp("cs3") == 24);
    CHECK(tools::parse_dscp("ef") == 46);
    CHECK_THROWS_AS(tools::parse_dscp("106"), std::invalid_argument);
    CHECK_THROWS_AS(tools::parse_dscp("af51"), std::invalid_argument);
}

}  // namespace
}  // namespace rpcping
