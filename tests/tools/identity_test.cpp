/// Who the programs take a client for.

#include "tests/support/catch.hpp"
#include "tests/tools/running_program.hpp"
#include "tests/tools/scripted_peer.hpp"

#include <filesystem>

namespace rpcrdma::test {
namespace {

command with(command line, const command& more) {
    line.insert(line.end(), more.begin(), more.end());
    return line;
}

words name_of(std::string_view name) { return opaque(std::as_bytes(std::span{name})); }

words root_of(const running_program& nfsd, const scratch_export& exported) {
    const words mounted = scripted_peer{nfsd.mount_listener()}.call({100005, 3, 1}, name_of(exported.path()));
    REQUIRE(part(mounted, 0, 2) == words{0, 0});
    return part(mounted, 2, 1 + (mounted.at(2) + 3) / 4);
}

TEST_CASE("behind the gateway a client keeps its own rights", "[programs][proxy]") {
    constexpr std::uint32_t rofs = 30;
    const scratch_export exported;
    running_program nfsd{with(exported.nfsd(), {"--allow=127.0.0.2,127.0.0.3", "--allow-read-only=127.0.0.3,127.0.0.4",
                                                "--proxy-from=127.0.0.1"})};
    REQUIRE(nfsd.starts_listening());
    running_program gateway{
        with(gateway_to(nfsd.listener(transport::tcp)), {"--allow=127.0.0.0/24", "--proxy-protocol"})};
    REQUIRE(gateway.starts_listening());
    const words root = root_of(nfsd, exported);
    const address front = gateway.listener(GENERATE(transport::iwarp, transport::tcp));

    for (const auto& [host, may_write] : {std::pair{"127.0.0.3", false}, {"127.0.0.4", false}, {"127.0.0.2", true}}) {
        CAPTURE(host);
        scripted_peer client{front, {}, host};
        client.handshake();
        CHECK(client.call({100003, 3, 4}, root + words{0x1f}).back() == (may_write ? 0x1f : 0x03));
        const words no_attributes(6, 0);
        CHECK(client.call({100003, 3, 8}, root + name_of("made") + words{0} + no_attributes).at(1) ==
              (may_write ? 0 : rofs));
        CHECK(client.call({100003, 3, 12}, root + name_of("file")).at(1) == (may_write ? 0 : rofs));
        CHECK(std::filesystem::exists(exported.path() + "/file") != may_write);
    }

    scripted_peer stranger{front, {}, "127.0.0.5"};
    stranger.handshake();
    CHECK_THROWS_AS(stranger.call({100003, 3, 0}), scripted_peer::ended);
    CHECK(eventually([&] { return has(nfsd.errors(), "refused a connection from 127.0.0.5"); }));
}

}  // namespace
}  // namespace rpcrdma::test
