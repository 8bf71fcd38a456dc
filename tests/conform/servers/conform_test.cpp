/// The conformance checks against servers that are wrong on purpose, on the simulated device.

#include "tests/conform/servers/checked_server.hpp"

namespace rpcrdma::test {
namespace {

using conform::wire_header;
using detail::opcode;
using detail::work_request;

names ping_failures_of(const flaw& wrong) {
    rpcping::ping_service service{{}};
    checked_server server{wrong, ping::program, ping::version, std::ref(service)};
    return checked_server::check({server.way, conform::make_ping_service()}).failed;
}

TEST_CASE("a sound server fails no check", "[conform]") { CHECK(ping_failures_of({}) == names{}); }

TEST_CASE("wrong errors fail their own checks", "[conform]") {
    CHECK(ping_failures_of(in_errors([](words& error) { error[1] = 1; })) == names{"error-vers-echo"});
    CHECK(ping_failures_of(in_errors([](words& error) { error[2] = 0; })) == names{"error-grant"});
    CHECK(ping_failures_of(in_errors([](words& error) { error.back() = error.size() == 7 ? 0 : error.back(); })) ==
          names{"error-vers"});
    CHECK(includes(
        ping_failures_of(in_errors([](words& error) { error[0] = 0; })),
        {"error-vers", "error-type", "error-msgp", "error-cut-lists", "error-count", "error-nomsg", "error-xids"}));
}

TEST_CASE("answering what should be dropped fails those checks", "[conform]") {
    CHECK(ping_failures_of(in_calls([](words& call) { call.resize(std::max<std::size_t>(call.size(), 7), 9); })) ==
          names{"drop-short"});
    const auto taken_for_garbage = [](std::uint32_t type) {
        return in_calls([type](words& call) {
            if (call.size() > 3 && call[3] == type) { call[3] = 99; }
        });
    };
    CHECK(ping_failures_of(taken_for_garbage(conform::rdma_done)) == names{"drop-done"});
    CHECK(ping_failures_of(taken_for_garbage(conform::rdma_error)) == names{"drop-error"});
}

TEST_CASE("wrong credits fail their checks", "[conform]") {
    CHECK(ping_failures_of(in_headers([](wire_header& header) { header.credits = 0; })) == names{"credits-nonzero"});
    CHECK(ping_failures_of(in_calls([](words& message) {
              if (message.size() > 8 && message[8] == 1 && message[3] == 0) { message[2] = 16; }
          })) == names{"back-credits"});
}

TEST_CASE("wrong use of private data fails those checks", "[conform]") {
    CHECK(ping_failures_of({.spoil_peer_private_data = [](blob& data) { data = conform::private_data(4, 4); }}) ==
          names{"inline-default", "inline-threshold"});
    CHECK(ping_failures_of({.spoil_peer_private_data = [](blob& data) { data.resize(8); }}) == names{"private-offset"});
    CHECK(ping_failures_of({.spoil_own_private_data = [](blob& data) { data[5] |= std::byte{0x80}; }}) ==
          names{"private-form"});
    CHECK(ping_failures_of({.spoil_own_private_data = [](blob& data) { data[7] = std::byte{7}; }}) ==
          names{"inline-announced"});
    CHECK(ping_failures_of({.spoil_own_private_data = [](blob& data) { data[5] = {}; }}) ==
          names{"invalidate-unannounced"});
    CHECK(includes(ping_failures_of({.spoil_peer_private_data = [](blob& data) { data[5] = std::byte{1}; }}),
                   {"invalidate-unasked"}));
}

TEST_CASE("wrong echoes fail the checks of their chunks", "[conform]") {
    CHECK(includes(ping_failures_of(in_headers([](wire_header& header) {
                       if (!header.writes.empty() && !header.writes[0].empty()) {
                           header.writes[0][0].length = (header.writes[0][0].length + 3) / 4 * 4;
                       }
                   })),
                   {"write-no-pad", "write-exact"}));
    CHECK(includes(ping_failures_of(in_headers([](wire_header& header) {
                       for (auto& chunk : header.writes) {
                           std::erase_if(chunk, [](const auto& each) { return each.length == 0; });
                       }
                   })),
                   {"write-order", "write-unused", "write-extra"}));
    CHECK(ping_failures_of(in_headers([](wire_header& header) {
              if (header.type == conform::rdma_msg) { header.reply.reset(); }
          })) == names{"reply-echo"});
}

TEST_CASE("misplaced data fails the checks that move data", "[conform]") {
    const auto short_by_one = [](opcode operation) {
        return flaw{.spoil_work = [operation](work_request& work) {
            if (work.operation == operation && work.sges[0].length > 100) { --work.sges[0].length; }
        }};
    };
    CHECK(includes(ping_failures_of(short_by_one(opcode::write)),
                   {"write-chunk", "write-order", "write-sixteen", "reply-chunk", "resend-chunks", "all-lists"}));
    CHECK(includes(ping_failures_of(short_by_one(opcode::read)),
                   {"read-chunk", "read-segments", "read-sixteen", "read-no-pad", "read-zero-and-other"}));
}

}  // namespace
}  // namespace rpcrdma::test
