#include "tests/support/catch.hpp"

#include <rpcrdma/address.hpp>
#include <rpcrdma/error.hpp>

namespace rpcrdma {
namespace {

TEST_CASE("an address reads as people write it and prints as it reads back", "[address]") {
    const auto [url, expected] = GENERATE(table<const char*, address>({
        {"rdma://filer", {transport::rdma, "filer", 20049}},
        {"RDMA://filer/", {transport::rdma, "filer", 20049}},
        {"verbs://192.0.2.1:0", {transport::verbs, "192.0.2.1", 0}},
        {"iwarp://[::1]:65535/", {transport::iwarp, "::1", 65535}},
        {"rdma://[fe80::1%eth0]", {transport::rdma, "fe80::1%eth0", 20049}},
    }));
    CHECK(parse_address(url).value() == expected);
    CHECK(parse_address(to_string(expected)).value() == expected);
}

TEST_CASE("a malformed address names the part that is wrong", "[address]") {
    const auto [url, expected] = GENERATE(table<const char*, errc>({
        {"http://filer", errc::bad_scheme},
        {"rdma://", errc::bad_address},
        {"rdma://::1", errc::bad_address},
        {"rdma://[::1", errc::bad_address},
        {"rdma://filer/export", errc::bad_address},
        {"rdma://filer:", errc::bad_port},
        {"rdma://filer:65536", errc::bad_port},
        {"rdma://filer:-1", errc::bad_port},
    }));
    CAPTURE(url);
    CHECK(parse_address(url).error() == expected);
}

}  // namespace
}  // namespace rpcrdma
