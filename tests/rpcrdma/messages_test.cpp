/// The transport header, private data and credentials on their own. tests/transport has them on the wire.

#include "rpcrdma/src/header.hpp"
#include "rpcrdma/src/private_data.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/words.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/error.hpp>

#include <random>

namespace rpcrdma::test {
namespace {

using namespace detail;

const words full_header{
    7, 1,  32, 0,                                                   // The fixed part.
    1, 96, 11, 5,    0xaa,       0xbb,      1, 96, 12, 6, 0, 8, 0,  // Two Read segments.
    1, 0,  1,  2,    13,         100,       0, 0,  14, 4, 1, 2, 0,  // An empty Write chunk, and one of two.
    1, 1,  15, 9000, 0xffffffff, 0xfffffffc};                       // The Reply chunk.

TEST_CASE("a header with every list reads and writes as the same words", "[rfc8166-4.7]") {
    chunk_lists lists;
    const parsed_header header = parse_header(to_bytes(full_header + words{7, 0}), lists);
    REQUIRE(header.fault == header_fault::none);
    CHECK(header.fixed == fixed_header{7, 1, 32, message_type::msg});
    CHECK(lists.reads == std::vector<read_segment>{{96, {11, 5, 0xaa000000bb}}, {96, {12, 6, 8}}});
    CHECK(lists.write_chunk(0).empty());
    CHECK(lists.write_chunk(1)[1] == segment{14, 4, 0x100000002});
    CHECK(lists.reply == std::vector<segment>{{15, 9000, 0xfffffffffffffffc}});
    CHECK(header.size == 4 * full_header.size());

    blob written(lists.header_bytes());
    CHECK(write_header(written.data(), header.fixed, lists) == written.data() + written.size());
    CHECK(to_words(written) == full_header);
}

TEST_CASE("a count allocates nothing beyond the bytes that came", "[rfc8166-4.5]") {
    const std::uint32_t count = GENERATE(2U, 1000U, 0x10000000U, 0x10000001U, 0xffffffffU);
    chunk_lists lists;
    CHECK(parse_header(to_bytes({7, 1, 1, 0, 0, 1, count, 1, 2, 3, 4, 0, 0}), lists).fault == header_fault::malformed);
    CHECK(parse_header(to_bytes({7, 1, 1, 0, 0, 0, 1, count, 1, 2, 3, 4}), lists).fault == header_fault::malformed);
    CHECK(lists.write_segments.capacity() + lists.reply.capacity() == 0);
}

TEST_CASE("the lists hold up to their limit of entries", "[rfc8166-8.1.4]") {
    chunk_lists lists;
    for (const std::uint32_t count : {1024U, 1025U}) {
        const blob header = to_bytes(words{7, 1, 1, 0, 0, 0, 1, count} + words(4 * std::size_t{count}));
        CHECK(parse_header(header, lists).fault == (count == 1024 ? header_fault::none : header_fault::malformed));
    }
}

TEST_CASE("whatever a spoilt header parses as writes back the same", "[property][rfc8166-4.5]") {
    std::mt19937 random{1};
    chunk_lists lists;
    int accepted = 0;
    for (int round = 0; round < 5000; ++round) {
        words spoilt = full_header;
        for (auto count = 1 + random() % 3; count > 0; --count) {
            spoilt[4 + random() % (spoilt.size() - 4)] =
                static_cast<std::uint32_t>(random() % 2 == 0 ? random() % 3 : random());
        }
        const parsed_header header = parse_header(to_bytes(spoilt), lists);
        if (header.fault != header_fault::none) { continue; }
        blob written(lists.header_bytes());
        write_header(written.data(), header.fixed, lists);
        REQUIRE(to_words(written) == part(spoilt, 0, header.size / 4));
        ++accepted;
    }
    CHECK(accepted > 500);
    CHECK(accepted < 4500);
}

TEST_CASE("private data holds sizes in KiB less one", "[rfc8797-4]") {
    CHECK(to_hex(encode_private_data({1024, 4096, false})) == "f6ab0e18 01000003");
    CHECK(to_hex(encode_private_data({65536 + 1023, 262144, true})) == "f6ab0e18 01013fff");
    CHECK(decode_private_data(from_hex("f6ab0e18 01013fff")) == private_data{65536, 262144, true});
    CHECK(decode_private_data(from_hex("f6ab0e18 01fe0003")) == private_data{1024, 4096, false});
}

TEST_CASE("private data is found at any offset but only whole and in a known version", "[rfc8797-5]") {
    const blob record = from_hex("f6ab0e18 01010307");
    for (std::size_t offset = 0; offset <= 48; ++offset) {
        CHECK(decode_private_data(blob(offset) + record + blob(48 - offset)) == private_data{4096, 8192, true});
    }
    for (std::size_t size = 0; size < record.size(); ++size) {
        CHECK(decode_private_data(std::span{record}.first(size)) == private_data{});
    }
    CHECK(decode_private_data(blob(196)) == private_data{});
    CHECK(decode_private_data(from_hex("f6ab0e18 02010307")) == private_data{});
    CHECK(decode_private_data(from_hex("f6ab0e18 02010000") + record) == private_data{4096, 8192, true});
}

TEST_CASE("AUTH_SYS has its layout and its bounds", "[rfc5531-A]") {
    const auth_sys identity{1, "host1", 1000, 100, {4, 5}};
    const opaque_auth credential = make_credential(identity).value();
    CHECK(credential.flavor == auth_flavor::sys);
    CHECK(to_words(credential.body.span()) == words{1, 5, 0x686f7374, 0x31000000, 1000, 100, 2, 4, 5});
    CHECK(decode_auth_sys(credential).value() == identity);

    CHECK(make_credential({.machine_name = std::string(256, 'x')}).error() == xdr::errc::too_long);
    CHECK(make_credential({.groups = words(17)}).error() == xdr::errc::too_long);
    CHECK(decode_auth_sys({auth_flavor::sys, credential.body.first(32)}).error() == xdr::errc::truncated);
    CHECK(decode_auth_sys({auth_flavor::none, credential.body}).error() == errc::auth_error);
}

}  // namespace
}  // namespace rpcrdma::test
