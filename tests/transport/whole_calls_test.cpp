/// Whole calls between our client and our server, the same on every provider.

#include "tests/support/endpoints.hpp"
#include "tests/transport/whole_calls.hpp"

#include <rpcrdma/xdr/arena.hpp>

#include <sys/mman.h>

#include <set>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t mebibyte = 1 << 20;

/// From 0 to 5; every word around the thresholds, wherever the headers put the edge; around pages, frames and 1 MiB.
std::set<std::uint32_t> lengths(std::uint32_t threshold) {
    std::set<std::uint32_t> all{0, 1, 2, 3, 4, 5, mebibyte - 3, mebibyte - 1, mebibyte, mebibyte + 1};
    for (std::uint32_t length = threshold - 100; length <= threshold - 52; length += 4) {
        all.insert({length, length + 1});
    }
    for (const std::uint32_t edge : {threshold, 4096U, 8192U, 64752U, 65536U}) {
        all.insert({edge - 1, edge, edge + 1});
    }
    return all;
}

bool is_read_pattern(const xdr::bytes& data, std::uint32_t offset, std::uint32_t count) {
    static const rpcping::pattern expected{2 * mebibyte};
    return data == expected.at(offset, count);
}

struct pair_of_ends {
    explicit pair_of_ends(const setup& chosen, client_options calling = {}, server_options serving = {})
        : place{chosen.make()},
          server{*place, with(chosen, std::move(serving))},
          client{*place, server.bound, with(chosen, std::move(calling))} {}

    template <class Options>
    static Options with(const setup& chosen, Options options) {
        options.connection.strategy = chosen.options.strategy;
        options.connection.crc = chosen.options.crc;
        options.connection.busy_poll = chosen.options.busy_poll;
        return options;
    }

    std::unique_ptr<world> place;
    test_server server;
    test_client client;
};

template <class Blob>
void check_echo(const Blob& got, const xdr::bytes& sent) {
    CHECK(got.before == 0xb0b1b2b3);
    CHECK(same(got.data.span(), sent.span()));
    CHECK(got.after == 0xa0a1a2a3);
}

TEST_CASE("data of every awkward length arrives whole in every form", "[calls][rfc8166-3.5]") {
    const setup chosen = GENERATE(from_range(setups()));
    const std::uint32_t threshold = GENERATE(1024U, 4096U);
    pair_of_ends ends{chosen, {.connection = {.inline_send_bytes = threshold, .inline_receive_bytes = threshold}}};
    test_client& client = ends.client;
    const xdr::pool memory;

    for (const std::uint32_t length : lengths(threshold)) {
        CAPTURE(chosen.name, threshold, length);
        const xdr::bytes data = length % 2 == 0 ? in_pool(memory, length, length) : on_heap(length, length);
        check_echo(*client.call(ping::echo, {0xb0b1b2b3, data, 0xa0a1a2a3}), data);
        check_echo(*client.call(ping::long_echo, {0xb0b1b2b3, data, 0xa0a1a2a3}), data);
        CHECK(is_read_pattern(*client.call(ping::read, {length + 7, length}), length + 7, length));
        const auto written = client.call(ping::write, {true, data});
        CHECK(written->count == length);
        CHECK(written->crc32c == rpcping::crc32c(data));
    }

    const counters& counts = client.counts();
    CHECK(counts.connections == 1);
    CHECK(counts.bad_messages + ends.server.counts().bad_messages == 0);
    CHECK((ends.server.core().statistics().pinned_bytes > 0) == chosen.is_verbs);
    if (!chosen.has_chunks) { return; }
    for (const auto count : {counts.inline_calls, counts.read_chunk_calls, counts.long_calls, counts.inline_replies,
                             counts.write_chunk_replies, counts.long_replies}) {
        CHECK(count > 0);
    }
    CHECK(client.info().inline_send_bytes == threshold);
    CHECK(client.info().crc == chosen.options.crc);
    CHECK((counts.remote_invalidations > 0) == client.info().remote_invalidation);
    if (chosen.options.strategy == registration::windows) {
        CHECK(client.info().windows);
        CHECK(client.info().remote_invalidation);
    }
}

TEST_CASE("two eligible items travel in any mix of chunks", "[calls][rfc8166-3.4.5][rfc8166-4.3.2.1]") {
    const setup chosen = GENERATE(from_range(setups()));
    const bool all_forms = GENERATE(false, true);
    pair_of_ends ends{chosen, {.all_chunk_forms = all_forms}};

    for (const std::uint32_t first : {0U, 5U, 3001U, 70002U}) {
        for (const std::uint32_t second : {0U, 3U, 3002U, 9001U}) {
            CAPTURE(chosen.name, all_forms, first, second);
            const xdr::bytes one = on_heap(first, 1);
            const xdr::bytes two = on_heap(second, 2);
            const auto got =
                ends.client.call(ping::pair, {{0xb0b1b2b3, one, 0xa0a1a2a3}, {0xb0b1b2b3, two, 0xa0a1a2a3}});
            check_echo(got->first, one);
            check_echo(got->second, two);
        }
    }
    CHECK((ends.client.counts().long_calls == 0) == (all_forms || !chosen.has_chunks));
}

TEST_CASE("a result lands in the caller's buffer and nowhere around it", "[calls][rfc8166-3.4.6]") {
    const setup chosen = GENERATE(from_range(setups()));
    pair_of_ends ends{chosen};
    constexpr std::size_t guard = 67;

    for (const bool placement : {true, false}) {
        for (const std::uint32_t length : {1U, 100U, 5121U, 200003U}) {
            CAPTURE(chosen.name, placement, length);
            blob memory = pattern(length + 2 * guard);
            const xdr::bytes into = xdr::bytes::borrow(std::span{memory}.subspan(guard, length));
            const auto got = ends.client.call(ping::read, {9, length}, {.into = {&into, 1}, .placement = placement});
            CHECK(got->data() == into.data());
            CHECK(is_read_pattern(*got, 9, length));
            const blob before = pattern(length + 2 * guard);
            CHECK(same(std::span{memory}.first(guard), std::span{before}.first(guard)));
            CHECK(same(std::span{memory}.last(guard), std::span{before}.last(guard)));
        }
    }
    CHECK(ends.client.counts().write_chunk_replies == (chosen.has_chunks ? 2 : 0));
    CHECK(ends.client.counts().long_replies == (chosen.has_chunks ? 2 : 0));
}

TEST_CASE("memory in many pieces or in read-only pages is sent as it is", "[calls]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen};
    struct scattered_write {
        bool checksum;
        xdr::eligible<xdr::scattered> data;
    };
    constexpr procedure<scattered_write, ping::write_result> write{.number = ping::write.number};

    for (const auto& [count, size] : {std::pair{3U, 5001U}, {2U, 2049U}, {12U, 4096U}, {300U, 257U}}) {
        const xdr::bytes whole = on_heap(std::size_t{count} * size);
        xdr::scattered pieces;
        for (std::size_t index = 0; index < count; ++index) {
            pieces.push_back(xdr::bytes::copy_of(whole.span().subspan(index * size, size)));
        }
        CHECK(ends.client.call(write, {true, pieces})->crc32c == rpcping::crc32c(whole));
    }

    constexpr std::size_t size = 5 * 4096;
    const std::span pages{
        static_cast<std::byte*>(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        size};
    fill(pages, 3);
    REQUIRE(::mprotect(pages.data(), size, PROT_READ) == 0);
    CHECK(ends.client.call(ping::write, {true, xdr::bytes::borrow(pages)})->crc32c ==
          rpcping::crc32c(on_heap(size, 3)));
    ::munmap(pages.data(), size);
}

TEST_CASE("short results from anywhere in memory come back in any order", "[calls][rfc8166-3.3.1][rfc8166-4.3.2]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen};
    ends.client.call(ping::null);
    const std::array sizes{150001U, 0U, 64752U * 2, 7U};
    std::vector<call_handle<xdr::eligible<>>> calls;
    std::vector<request> held;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        calls.push_back(ends.client.start(ping::read, {0, 400000}, {.program = manual_program}));
        held.push_back(ends.server.next_request());
        CHECK(held.back().write_chunk_bytes(0).value_or(0) == (chosen.has_chunks ? 400000 : 0));
    }

    for (std::size_t index = sizes.size(); index-- > 0;) {
        held[index].reply(xdr::eligible<>{on_heap(sizes[index], sizes[index])});
    }
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        REQUIRE_FALSE(ends.client.wait(calls[index]));
        CHECK(same(calls[index]->got->span(), pattern(sizes[index], sizes[index])));
    }
}

TEST_CASE("far more calls than credits all complete with their own data", "[calls][credits]") {
    const setup chosen = GENERATE(from_range(setups()));
    const std::uint32_t credits = GENERATE(1U, 3U, 128U);
    CAPTURE(chosen.name, credits);
    pair_of_ends ends{chosen, {}, {.connection = {.credits = credits}, .max_fetch_bytes = 100'000}};

    const auto size_of = [](std::uint32_t index) { return index % 7 == 0 ? 30000 + index : index * 13; };
    std::vector<call_handle<ping::blob>> calls;
    calls.reserve(400);
    for (std::uint32_t index = 0; index < 400; ++index) {
        calls.push_back(ends.client.start(ping::echo, {index, on_heap(size_of(index), index), 0}));
    }
    // Every reply is kept, and with it its Receive buffer.
    for (const auto& call : calls) { REQUIRE_FALSE(ends.client.wait(call)); }
    for (std::uint32_t index = 0; index < calls.size(); ++index) {
        CHECK(calls[index]->got->before == index);
        CHECK(same(calls[index]->got->data.span(), pattern(size_of(index), index)));
    }
}

TEST_CASE("calls of many users at once keep their own credentials and data", "[calls][rfc5531-14]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen, {}, {.connection = {.credits = 32}}};
    constexpr std::uint32_t count = 256;
    // The credential grows with the index, and pushes calls with the same data over the inline threshold.
    const auto identity_of = [](std::uint32_t index) {
        return auth_sys{
            .machine_name = std::string(index, 'm'), .uid = index, .groups = std::vector(index % 17, index)};
    };
    const auto data_of = [](std::uint32_t index) { return on_heap(index % 2 == 0 ? 4874 : index, index); };

    std::deque<opaque_auth> credentials;
    std::vector<call_handle<ping::blob>> calls;
    calls.reserve(count);
    for (std::uint32_t index = 0; index < count; ++index) {
        const opaque_auth& credential = credentials.emplace_back(make_credential(identity_of(index)).value());
        calls.push_back(ends.client.start(ping::echo, {index, data_of(index), 0},
                                          {.program = manual_program, .credential = &credential}));
    }
    for (std::uint32_t served = 0; served < count; ++served) {
        request call = ends.server.next_request();
        const ping::blob sent = call.decode<ping::blob>().value();
        const auth_sys caller = decode_auth_sys(call.credential()).value();
        CHECK(caller == identity_of(sent.before));
        call.reply(ping::blob{sent.before, sent.data, caller.uid});
    }
    for (std::uint32_t index = 0; index < count; ++index) {
        REQUIRE_FALSE(ends.client.wait(calls[index]));
        CHECK(calls[index]->got->after == index);
        CHECK(same(calls[index]->got->data.span(), data_of(index).span()));
    }
    if (chosen.has_chunks) {
        CHECK(ends.client.counts().inline_calls > count / 2);
        CHECK(ends.client.counts().read_chunk_calls > 0);
    }
}

/// Has the server send `data` as the result of a READ.
void read_from_server(pair_of_ends& ends, const xdr::bytes& data) {
    const auto call = ends.client.start(ping::read, {0, ping::size_of(data)}, {.program = manual_program});
    ends.server.next_request().reply(xdr::eligible<>{data});
    REQUIRE_FALSE(ends.client.wait(call));
    CHECK(same(call->got->span(), data.span()));
}

TEST_CASE("neither end copies bulk data unless its device cannot reach it", "[calls][speed]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen};
    for (const std::uint32_t size : {20'000U, 300'001U}) {
        ends.client.call(ping::echo, {1, in_pool(xdr::pool{}, size), 2});
        ends.client.call(ping::echo, {1, on_heap(size), 2});
        read_from_server(ends, in_pool(xdr::pool{}, size));
    }
    CHECK(ends.server.counts().copied_bytes == 0);

    read_from_server(ends, on_heap(20'000));
    CHECK(ends.server.counts().copied_bytes == (chosen.pins ? 20'000 : 0));
    if (chosen.options.strategy == registration::pooled) { return; }
    // With windows, copying a small chunk from the heap is cheaper than registering it.
    CHECK(ends.client.counts().copied_bytes == (ends.client.info().windows ? 20'000 : 0));
}

TEST_CASE("a reply from an arena beyond the pin budget is copied", "[calls][limits]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    constexpr std::size_t budget = 4 * mebibyte;
    pair_of_ends ends{chosen, {}, {.connection = {.max_pinned_bytes = budget}}};
    const auto slice_of_arena = [](std::size_t arena_bytes) {
        const xdr::bytes memory = on_heap(arena_bytes);
        return xdr::arena{memory.span(), [memory] {}}.slice(5, 20'000);
    };

    const xdr::bytes fits = slice_of_arena(budget / 2);
    read_from_server(ends, fits);
    CHECK(ends.server.counts().copied_bytes == 0);
    const xdr::bytes beyond = slice_of_arena(budget / 2);
    read_from_server(ends, beyond);
    CHECK(ends.server.counts().copied_bytes == (chosen.is_verbs ? 20'000 : 0));
    CHECK(ends.server.core().statistics().pinned_bytes <= budget);
}

TEST_CASE("an idle connection pins at most a mebibyte and none once it has gone", "[calls][scale]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen};
    const auto pinned = [&] { return ends.server.core().statistics().pinned_bytes; };
    ends.client.call(ping::null);
    const std::uint64_t for_one = pinned();

    constexpr std::size_t count = 4;
    std::deque<test_client> clients;
    while (clients.size() < count) { clients.emplace_back(*ends.place, ends.server.bound).call(ping::null); }
    CHECK((pinned() > for_one) == chosen.is_verbs);
    CHECK(pinned() - for_one <= count * mebibyte);
    clients.clear();
    CHECK(ends.place->run_until([&] { return pinned() == for_one; }));
}

TEST_CASE("a refusal costs one call and names its reason", "[calls][rfc5531-9]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen, {}, {.connection = {.max_message_bytes = 100'000}}};
    test_client& client = ends.client;
    const ping::blob large{1, on_heap(50'000), 2};

    CHECK(client.wait(client.start(ping::echo, large, {.program = 77})) == errc::program_unavailable);
    const auto mismatch = client.start(ping::null, {}, {.version = 9});
    CHECK(client.wait(mismatch) == errc::version_unavailable);
    CHECK(mismatch->got.header().versions == version_range{1, 1});
    CHECK(client.wait(client.start(procedure<>{.number = 99})) == errc::procedure_unavailable);
    CHECK(client.wait(client.start(procedure<>{.number = ping::echo.number})) == errc::garbage_arguments);
    if (chosen.has_chunks) {
        CHECK(client.wait(client.start(ping::write, {false, on_heap(100'001)})) == errc::chunk_error);
        CHECK(client.wait(client.start(ping::echo, large, {.bound = reply_bound{12, {49'996}}})) == errc::chunk_error);
    }
    CHECK(client.wait(client.start(procedure<xdr::none, std::uint32_t>{})) == errc::bad_results);

    const auto forgotten = client.start(ping::echo, large, {.program = manual_program});
    ends.server.next_request();
    CHECK(client.wait(forgotten) == errc::system_error);
    client.call(ping::echo, large);
    CHECK(client.counts().connections == 1);
}

TEST_CASE("a call that timed out gives back its buffer for good", "[calls][rfc8166-4.4.1][rfc8166-8.1.3]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen};
    if (auto* simulation = dynamic_cast<sim_world*>(ends.place.get())) { simulation->rough = true; }
    ends.client.call(ping::null);

    const xdr::bytes into = on_heap(20'000, 1);
    const auto late =
        ends.client.start(ping::read, {0, 20'000}, {.timeout = 300ms, .into = {&into, 1}, .program = manual_program});
    request held = ends.server.next_request();
    CHECK(ends.client.wait(late) == errc::timed_out);
    held.reply(xdr::eligible<>{on_heap(20'000, 2)});

    // A late Write costs the connection; a late record is dropped.
    REQUIRE(ends.place->run_until(
        [&] { return ends.client.core->connection() == nullptr || ends.client.counts().bad_messages > 0; }));
    ends.client.call(ping::null);
    CHECK(same(into.span(), pattern(20'000, 1)));
    CHECK(ends.client.counts().connections == (chosen.has_chunks ? 2 : 1));
}

TEST_CASE("a lost connection ends its calls and the next call makes a new one", "[calls][rfc8166-4.5.4]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen};
    ends.client.call(ping::null);

    const ping::blob large{1, on_heap(50'001), 2};
    const auto first = ends.client.start(ping::echo, large, {.program = manual_program});
    const auto second = ends.client.start(ping::echo, large, {.program = manual_program});
    request bystander = ends.server.next_request();
    ends.server.next_request().drop();
    CHECK(ends.client.wait(first) == errc::connection_lost);
    CHECK(ends.client.wait(second) == errc::connection_lost);

    // Its arguments outlive the connection, and its answer goes nowhere.
    CHECK(bystander.decode<ping::blob>()->data == large.data);
    bystander.reply(large);
    CHECK(ends.client.call(ping::echo, large)->data == large.data);
}

TEST_CASE("calls back get through while the forward window is full of calls that wait for them",
          "[calls][rfc8167-4.1]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    pair_of_ends ends{chosen, {}, {.connection = {.credits = 2}}};
    ends.client.core->serve(ping::program, ping::version, [](request call) { call.reply(); });
    std::vector<call_handle<std::uint32_t>> calls;
    while (calls.size() < 5) { calls.push_back(ends.client.start(ping::callback, 40)); }
    for (const auto& call : calls) {
        REQUIRE_FALSE(ends.client.wait(call));
        CHECK(*call->got == 40);
    }
}

TEST_CASE("a port with no server refuses and no call is sent", "[calls]") {
    const setup chosen = GENERATE(from_range(setups()));
    CAPTURE(chosen.name);
    const auto place = chosen.make();
    const address gone = test_server{*place}.bound;
    test_client client{*place, gone};
    const std::error_code error = client.wait(client.start(ping::null));
    CHECK(error == errc::connection_refused);
    CHECK_FALSE(may_have_run(error));
}

}  // namespace
}  // namespace rpcrdma::test
