/// PROXY protocol version 2, with headers written by hand.

#include "tests/server/raw_calls.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

const std::string signature = "0d0a0d0a 000d0a51 5549540a ";
const std::string from_ipv4 = signature + "2111000c c0000207 c0000201 02bc4e51";

struct behind_proxy {
    [[nodiscard]] mock_socket connect(const std::string& source = "127.0.0.2") const {
        return mock_socket::connect(*place, server.bound, source);
    }
    std::string caller_after(const blob& start, const std::string& source = "127.0.0.2") {
        mock_socket peer = connect(source);
        peer.write(start + as_record(rpc_call(1, 0, manual_program)));
        const address remote = server.next_request().connection().remote;
        CHECK(admitted.back() == remote);
        return remote.host == source ? source : to_string(remote);
    }

    std::vector<address> admitted;
    std::unique_ptr<world> place = make_real_world({transport::tcp, "127.0.0.1", 0});
    test_server server{*place,
                       {.connection = {.connect_timeout = 300ms},
                        .admit =
                            [this](const connection_info& client) {
                                admitted.push_back(client.remote);
                                return true;
                            },
                        .is_proxy = [](const address& from) { return from.host == "127.0.0.2"; }}};
};

TEST_CASE_METHOD(behind_proxy, "a listed host names its client or speaks for itself", "[proxy]") {
    CHECK(caller_after(from_hex(from_ipv4)) == "tcp://192.0.2.7:700");
    CHECK(caller_after(from_hex(signature + "21110013 c0000207 c0000201 02bc4e51 03000400 000000")) ==
          "tcp://192.0.2.7:700");
    const std::string to_ipv6 = "20010db8 00000000 00000000 00000001 02bc4e51";
    CHECK(caller_after(from_hex(signature + "21210024 20010db8 00000000 00000000 00000007" + to_ipv6)) ==
          "tcp://[2001:db8::7]:700");
    CHECK(caller_after(from_hex(signature + "21210024 00000000 00000000 0000ffff c0000207" + to_ipv6)) ==
          "tcp://192.0.2.7:700");
    CHECK(caller_after(from_hex(signature + "20000000")) == "127.0.0.2");
    CHECK(caller_after(from_hex(signature + "2011000c c0000207 c0000201 02bc4e51")) == "127.0.0.2");
    CHECK(caller_after({}) == "127.0.0.2");
    CHECK(caller_after({}, "127.0.0.3") == "127.0.0.3");
}

TEST_CASE("a header may come a byte at a time", "[proxy]") {
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    test_server server{*place, {.is_proxy = [](const address&) { return true; }}};
    mock_socket peer = mock_socket::connect(*place, server.bound);
    for (const std::byte next : from_hex(from_ipv4)) {
        peer.write(blob{next});
        place->settle();
    }
    peer.write(as_record(rpc_call(1, 0, manual_program)));
    CHECK(server.next_request().connection().remote.host == "192.0.2.7");
}

TEST_CASE_METHOD(behind_proxy, "a bad header or one from another host costs its connection", "[proxy]") {
    const auto [source, start] = GENERATE(table<std::string, std::string>({
        {"127.0.0.3", from_ipv4},
        {"127.0.0.2", "0d0a0d0a 000d0a51 5549540b 2111000c c0000207 c0000201 02bc4e51"},
        {"127.0.0.2", signature + "1111000c c0000207 c0000201 02bc4e51"},
        {"127.0.0.2", signature + "2211000c c0000207 c0000201 02bc4e51"},
        {"127.0.0.2", signature + "2112000c c0000207 c0000201 02bc4e51"},
        {"127.0.0.2", signature + "21000000"},
        {"127.0.0.2", signature + "21110008 c0000207 c0000201"},
        {"127.0.0.2", signature + "2111ffff"},
        {"127.0.0.2", signature + "21110400"},
    }));
    CAPTURE(source, start);
    mock_socket peer = connect(source);
    peer.write(from_hex(start) + as_record(rpc_call(1, 0, manual_program)));
    CHECK(peer.read(1).empty());
    CHECK(server.requests.empty());
}

TEST_CASE("a client names the one that it calls for on each connection", "[proxy]") {
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    test_server server{*place, {.is_proxy = [](const address&) { return true; }}};
    const address client{transport::verbs, GENERATE("192.0.2.7", "2001:db8::7"), 700};
    const forwarding proxied{client, {transport::verbs, GENERATE("192.0.2.1", "2001:db8::1")}, true};
    test_client proxy{*place, server.bound, {.on_behalf_of = proxied}};
    proxy.start(procedure<>{}, {}, {.program = manual_program, .resend = true});
    for (int connections = 0; connections < 2; ++connections) {
        request held = server.next_request();
        CHECK(held.connection().remote == address{transport::tcp, client.host, 700});
        held.drop();
    }
    CHECK_THROWS_AS((test_client{*place, {transport::iwarp, "127.0.0.1"}, {.on_behalf_of = proxied}}),
                    std::system_error);
}

}  // namespace
}  // namespace rpcrdma::test
