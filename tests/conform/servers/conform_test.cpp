/// The conformance checks against servers that are wrong on purpose, on the simulated device.

#include "tests/conform/servers/flawed_device.hpp"
#include "tests/support/endpoints.hpp"
#include "tools/conform/server_checks.hpp"

#include <set>

namespace rpcrdma::test {
namespace {

using conform::wire_header;
using detail::opcode;
using detail::work_request;
using names = std::set<std::string_view>;

names failures_of(const flaw& wrong) {
    sim_world place{with_windows()};
    place.rough = true;
    const auto device = make_flawed_device(place.net.make_provider(place.server_device), wrong);
    rpcping::ping_service service{{}};
    detail::server_core server{{place.event_loop()}, {device, device}, {}};
    server.serve(ping::program, ping::version, std::ref(service));
    const address bound = server.listen(place.local()).value().front();

    const auto ours = place.net.make_provider(place.client_device);
    conform::target way{.event_loop = *place.loop,
                        .device = *ours,
                        .address = *detail::socket_address::numeric(bound.host, bound.port),
                        .run_until = std::bind_front(&sim::virtual_loop::run_until, place.loop),
                        .program = ping::program,
                        .version = ping::version};
    const conform::subject on{way, conform::make_ping_service()};
    names failed;
    for (const conform::check& each : conform::all_checks()) {
        const conform::finding found = conform::run(each, on);
        if (found.outcome != conform::verdict::fail) { continue; }
        failed.insert(each.name);
        CAPTURE(each.name);
        CHECK_FALSE(found.failure.sent.empty());
        CHECK_FALSE(found.failure.expected.empty());
        CHECK_FALSE(found.failure.seen.empty());
    }
    server.close();
    place.settle();
    return failed;
}

bool includes(const names& all, const names& some) { return std::ranges::includes(all, some); }

flaw in_errors(const std::function<void(words&)>& spoil) {
    return {.spoil_send = [spoil](words& message) {
        if (message[3] == conform::rdma_error) { spoil(message); }
    }};
}

flaw in_headers(const std::function<void(wire_header&)>& spoil) {
    return {.spoil_send = [spoil](words& message) {
        if (message[3] == conform::rdma_error) { return; }
        wire_header header = wire_header::take(message);
        spoil(header);
        message = header.encoded() + message;
    }};
}

flaw in_calls(const std::function<void(words&)>& spoil) {
    return {.spoil_received = [spoil](std::byte* data, std::uint32_t& length) {
        words message = to_words({data, length});
        spoil(message);
        length = static_cast<std::uint32_t>(4 * message.size());
        std::ranges::copy(to_bytes(message), data);
    }};
}

TEST_CASE("a sound server fails no check", "[conform]") { CHECK(failures_of({}) == names{}); }

TEST_CASE("wrong errors fail their own checks", "[conform]") {
    CHECK(failures_of(in_errors([](words& error) { error[1] = 1; })) == names{"error-vers-echo"});
    CHECK(failures_of(in_errors([](words& error) { error[2] = 0; })) == names{"error-grant"});
    CHECK(failures_of(in_errors([](words& error) { error.back() = error.size() == 7 ? 0 : error.back(); })) ==
          names{"error-vers"});
    CHECK(includes(
        failures_of(in_errors([](words& error) { error[0] = 0; })),
        {"error-vers", "error-type", "error-msgp", "error-cut-lists", "error-count", "error-nomsg", "error-xids"}));
}

TEST_CASE("answering what should be dropped fails those checks", "[conform]") {
    CHECK(failures_of(in_calls([](words& call) { call.resize(std::max<std::size_t>(call.size(), 7), 9); })) ==
          names{"drop-short"});
    const auto taken_for_garbage = [](std::uint32_t type) {
        return in_calls([type](words& call) {
            if (call.size() > 3 && call[3] == type) { call[3] = 99; }
        });
    };
    CHECK(failures_of(taken_for_garbage(conform::rdma_done)) == names{"drop-done"});
    CHECK(failures_of(taken_for_garbage(conform::rdma_error)) == names{"drop-error"});
}

TEST_CASE("wrong credits fail their checks", "[conform]") {
    CHECK(failures_of(in_headers([](wire_header& header) { header.credits = 0; })) == names{"credits-nonzero"});
    CHECK(failures_of(in_calls([](words& message) {
              if (message.size() > 8 && message[8] == 1 && message[3] == 0) { message[2] = 16; }
          })) == names{"back-credits"});
}

TEST_CASE("wrong use of private data fails those checks", "[conform]") {
    CHECK(failures_of({.spoil_peer_private_data = [](blob& data) { data = conform::private_data(4, 4); }}) ==
          names{"inline-default", "inline-threshold"});
    CHECK(failures_of({.spoil_peer_private_data = [](blob& data) { data.resize(8); }}) == names{"private-offset"});
    CHECK(failures_of({.spoil_own_private_data = [](blob& data) { data[5] |= std::byte{0x80}; }}) ==
          names{"private-form"});
    CHECK(failures_of({.spoil_own_private_data = [](blob& data) { data[7] = std::byte{7}; }}) ==
          names{"inline-announced"});
    CHECK(failures_of({.spoil_own_private_data = [](blob& data) { data[5] = {}; }}) == names{"invalidate-unannounced"});
    CHECK(includes(failures_of({.spoil_peer_private_data = [](blob& data) { data[5] = std::byte{1}; }}),
                   {"invalidate-unasked"}));
}

TEST_CASE("wrong echoes fail the checks of their chunks", "[conform]") {
    CHECK(includes(failures_of(in_headers([](wire_header& header) {
                       if (!header.writes.empty() && !header.writes[0].empty()) {
                           header.writes[0][0].length = (header.writes[0][0].length + 3) / 4 * 4;
                       }
                   })),
                   {"write-no-pad", "write-exact"}));
    CHECK(includes(failures_of(in_headers([](wire_header& header) {
                       for (auto& chunk : header.writes) {
                           std::erase_if(chunk, [](const auto& each) { return each.length == 0; });
                       }
                   })),
                   {"write-order", "write-unused", "write-extra"}));
    CHECK(failures_of(in_headers([](wire_header& header) {
              if (header.type == conform::rdma_msg) { header.reply.reset(); }
          })) == names{"reply-echo"});
}

TEST_CASE("misplaced data fails the checks that move data", "[conform]") {
    const auto short_by_one = [](opcode operation) {
        return flaw{.spoil_work = [operation](work_request& work) {
            if (work.operation == operation && work.sges[0].length > 100) { --work.sges[0].length; }
        }};
    };
    CHECK(includes(failures_of(short_by_one(opcode::write)),
                   {"write-chunk", "write-order", "write-sixteen", "reply-chunk", "resend-chunks", "all-lists"}));
    CHECK(includes(failures_of(short_by_one(opcode::read)),
                   {"read-chunk", "read-segments", "read-sixteen", "read-no-pad", "read-zero-and-other"}));
}

}  // namespace
}  // namespace rpcrdma::test
