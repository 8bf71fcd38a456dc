/// What a server keeps for each connection, where its chunks land, and what it learns of its replies and callbacks.
/// Those tagged [device] run on a simulated card and iwarp or, if RPCRDMA_TEST_VERBS names an address, on that device.

#include "tests/support/endpoints.hpp"

#include <rpcrdma/saved_reply.hpp>
#include <rpcrdma/xdr/arena.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <thread>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr procedure<xdr::none, xdr::eligible<>> fetch{1};
constexpr procedure<ping::blob> store{2};

call_options manual(std::uint32_t room = 0) { return {.bound = reply_bound{512, {room}}, .program = manual_program}; }

std::unique_ptr<world> each_rdma_world() {
    if (const char* host = std::getenv("RPCRDMA_TEST_VERBS")) { return make_real_world({transport::verbs, host, 0}); }
    if (GENERATE(true, false)) { return std::make_unique<sim_world>(); }
    return make_real_world({transport::iwarp, "127.0.0.1", 0});
}

std::unique_ptr<world> each_world() {
    return GENERATE(true, false) ? make_real_world({transport::tcp, "127.0.0.1", 0}) : each_rdma_world();
}

/// Follows the delivery of a request's answer.
struct delivery {
    explicit delivery(request& call) {
        call.on_delivery([this](std::error_code error) { outcomes.push_back(error); });
    }
    std::error_code wait(world& place) {
        REQUIRE(place.run_until([this] { return !outcomes.empty(); }));
        place.settle();
        CHECK(outcomes.size() == 1);
        return outcomes.front();
    }

    std::vector<std::error_code> outcomes;
};

TEST_CASE("a connection's user data lasts until it has closed and its last request is answered", "[embedding]") {
    const auto place = each_world();
    test_server server{*place};
    std::optional<test_client> client{std::in_place, *place, server.bound};
    test_client other{*place, server.bound};
    client->call(ping::null);
    client->start(fetch, {}, manual());
    client->start(fetch, {}, manual());
    request first = server.next_request();
    request second = server.next_request();
    other.start(fetch, {}, manual());
    const request others = server.next_request();

    CHECK(first.user_data() == nullptr);
    auto state = std::make_shared<peer>(first.peer());
    const std::weak_ptr<peer> watched = state;
    const peer handle = first.peer();
    first.set_user_data(std::move(state));
    CHECK_THROWS_AS(second.set_user_data(std::make_shared<int>()), std::logic_error);
    CHECK(second.user_data() == watched.lock().get());
    CHECK(handle.user_data() == watched.lock());
    CHECK(others.user_data() == nullptr);

    first.reply(xdr::eligible<>{});
    handle.close();
    REQUIRE(place->run_until([&] { return second.is_abandoned(); }));
    client.reset();
    place->settle();
    CHECK(second.user_data() != nullptr);
    std::thread{[&] { second.drop(); }}.join();
    CHECK(watched.expired());
    CHECK(handle.user_data() == nullptr);
}

TEST_CASE("a handler learns once what became of its answer", "[embedding][device]") {
    const auto place = each_world();
    test_server server{*place};
    test_client client{*place, server.bound};
    const auto call = client.start(fetch, {}, manual(70'000));
    request held = server.next_request();
    const bool has_chunks = held.write_chunks() > 0;
    delivery followed{held};

    SECTION("it has left") {
        held.reply(xdr::eligible<>{on_heap(GENERATE(0, 70'000))});
        CHECK_FALSE(followed.wait(*place));
        CHECK_FALSE(client.wait(call));
    }
    SECTION("it is above its Write chunk, of which tcp has none") {
        held.reply(xdr::eligible<>{on_heap(80'000)});
        CHECK(followed.wait(*place) == (has_chunks ? errc::reply_too_large : std::error_code{}));
        CHECK(client.wait(call) == (has_chunks ? errc::chunk_error : std::error_code{}));
    }
    SECTION("it does not encode") {
        held.reply(xdr::bounded<std::string, 1>{"long"});
        CHECK(followed.wait(*place) == xdr::errc::too_long);
        CHECK(client.wait(call) == errc::system_error);
    }
    SECTION("it is dropped") {
        held.drop();
        CHECK(followed.wait(*place) == errc::request_dropped);
    }
    SECTION("its connection has closed") {
        held.peer().close();
        REQUIRE(place->run_until([&] { return held.is_abandoned(); }));
        held.reply(xdr::eligible<>{});
        CHECK(followed.wait(*place) == errc::connection_lost);
    }
}

TEST_CASE("a reply from a mapped file that has shrunk costs its connection at once", "[embedding]") {
    const auto place = make_real_world({GENERATE(transport::tcp, transport::iwarp), "127.0.0.1", 0});
    constexpr std::size_t size = 1 << 20;
    const int file = ::memfd_create("shrinking", MFD_CLOEXEC);
    void* const mapped = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
    ::close(file);
    REQUIRE(mapped != MAP_FAILED);
    const auto pages =
        xdr::arena::read_only({static_cast<const std::byte*>(mapped), size}, [mapped] { ::munmap(mapped, size); });

    test_server server{*place};
    test_client client{*place, server.bound};
    const auto call = client.start(fetch, {}, manual(size));
    request held = server.next_request();
    delivery followed{held};
    held.reply(xdr::eligible<>{pages.slice(0, size)});
    CHECK(client.wait(call) == errc::connection_lost);
    CHECK(followed.wait(*place) == errc::connection_lost);
}

TEST_CASE("a read-only arena is sent with no copy and receives no chunk", "[embedding][device]") {
    const auto place = each_rdma_world();
    constexpr std::size_t size = 256 * 1024;
    void* const mapped = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const std::span memory{static_cast<std::byte*>(mapped), size};
    fill(memory, 5);
    REQUIRE(::mprotect(mapped, size, PROT_READ) == 0);
    const auto unmap = [mapped] { ::munmap(mapped, size); };
    // Only a device finds out by itself.
    const bool is_declared = GENERATE(true, false) || std::getenv("RPCRDMA_TEST_VERBS") == nullptr;
    const xdr::arena pages = is_declared ? xdr::arena::read_only(memory, unmap) : xdr::arena{memory, unmap};

    test_server server{*place, {.place_chunk = [&](const chunk_arrival&) { return pages.slice(0, size); }}};
    test_client client{*place, server.bound};
    const auto read = client.start(fetch, {}, manual(size));
    server.next_request().reply(xdr::eligible<>{pages.slice(0, size)});
    REQUIRE_FALSE(client.wait(read));
    CHECK(same(read->got->span(), memory));
    CHECK(server.counts().copied_bytes < size / 2);

    client.start(store, {1, pages.slice(4, 100'000), 2}, manual());
    const request written = server.next_request();
    CHECK(same(written.decode<ping::blob>().value().data.span(), memory.subspan(4, 100'000)));
}

TEST_CASE("a chunk lands in the pieces that a scatterer chooses", "[embedding][device]") {
    const auto place = each_rdma_world();
    const auto [size, piece_bytes] =
        GENERATE(table<std::size_t, std::size_t>({{70'001, 4096}, {9000, 7}, {9000, 9000}}));
    const bool is_enough = GENERATE(true, false);
    const xdr::pool memory;
    const xdr::bytes pages = memory.take(2 * size + 2 * piece_bytes);
    chunk_arrival seen;
    std::string host;
    auth_flavor flavor{};
    const auto scatter = [&, piece = piece_bytes](const chunk_arrival& chunk) {
        seen = chunk;
        host = chunk.connection->remote.host;
        flavor = chunk.credential->flavor;
        xdr::scattered pieces;
        for (std::size_t at = 0; at + (is_enough ? 0 : piece) < chunk.size; at += piece) {
            pieces.push_back(pages.slice(2 * at, piece));
        }
        return pieces;
    };
    test_server server{*place, {.scatter_chunk = scatter}};
    test_client client{*place, server.bound, {.credential = make_credential({}).value()}};
    const auto first = client.start(fetch, {}, manual());
    const auto state = std::make_shared<int>();
    server.next_request().set_user_data(state);
    static_cast<void>(client.wait(first));

    const xdr::bytes data = on_heap(size);
    client.start(store, {1, data, 2}, manual());
    const request held = server.next_request();
    CHECK(host == held.connection().remote.host);
    CHECK(flavor == auth_flavor::sys);
    CHECK(seen.peer_id == held.peer().id());
    CHECK(seen.user_data == state.get());

    struct in_pieces {
        std::uint32_t before;
        xdr::eligible<xdr::scattered> data;
        std::uint32_t after;
    };
    const in_pieces got = held.decode<in_pieces>().value();
    CHECK(got.after == 2);
    CHECK(got.data.size() == (is_enough ? (size + piece_bytes - 1) / piece_bytes : 1));
    CHECK((got.data.front().data() == pages.data()) == is_enough);
    xdr::buffer joined;
    for (const xdr::bytes& piece : got.data) { joined.append(piece); }
    CHECK(same(joined.flatten().span(), data.span()));
    CHECK(same(held.decode<ping::blob>().value().data.span(), data.span()));
}

TEST_CASE("a saved reply goes into the chunks of each new call", "[embedding][device]") {
    const auto place = each_rdma_world();
    test_server server{*place};
    const xdr::pool memory;
    const xdr::bytes data = in_pool(memory, 70'001, 3);
    const saved_reply saved = saved_reply::of(xdr::eligible<>{data}).value();
    fill(data.span(), 4);
    for (const reply_bound bound : {reply_bound{4, {70'001}}, reply_bound{70'008}, reply_bound{4, {1 << 20}}}) {
        test_client client{*place, server.bound};
        const auto call = client.start(fetch, {}, {.bound = bound, .program = manual_program});
        server.next_request().reply(saved);
        REQUIRE_FALSE(client.wait(call));
        CHECK(same(call->got->span(), pattern(70'001, 3)));
    }
    CHECK(server.counts().write_chunk_replies == 2);
    CHECK(server.counts().long_replies == 1);
}

TEST_CASE("a server hears when its callbacks no longer reach the client", "[embedding][rfc8167]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    std::vector<request> callbacks;
    client.core->serve(ping::program, ping::version, [&](request call) { callbacks.push_back(std::move(call)); });
    client.start(fetch, {}, manual());
    const peer other = server.next_request().peer();
    std::vector<std::error_code> heard;
    const auto listen = [&] { other.on_backchannel_down([&](std::error_code error) { heard.push_back(error); }); };
    const auto call_back = [&](std::uint32_t program) {
        other.call(program, ping::version, ping::null, {}, {.timeout = 1s}, [](std::error_code, const auto&) {});
        place.settle();
    };

    listen();
    call_back(ping::program);
    CHECK_FALSE(other.backchannel_error());
    place.loop->advance(2s);
    CHECK(other.backchannel_error() == errc::timed_out);
    callbacks.at(0).reply();
    call_back(ping::program);
    callbacks.at(1).reply();
    place.settle();
    CHECK_FALSE(other.backchannel_error());

    listen();
    call_back(7);
    listen();
    other.close();
    place.settle();
    listen();
    CHECK(heard == std::vector<std::error_code>{errc::timed_out, errc::program_unavailable, errc::connection_lost,
                                                errc::connection_lost});
}

}  // namespace
}  // namespace rpcrdma::test
