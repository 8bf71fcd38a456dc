/// The checks of clients, against clients that are wrong on purpose and against the library's, on the simulated device.

#include "tests/conform/clients/flawed_client.hpp"
#include "tests/support/endpoints.hpp"
#include "tools/conform/clients/examination.hpp"

#include <random>
#include <set>

namespace rpcrdma::test {
namespace {

using conform::verdict;
using conform::clients::examination;
using enum client_flaw;
using names = std::set<std::string_view>;

/// The checker, listening in a world whose client takes a step after each turn.
struct bench {
    bench() { place.rough = true; }

    examination run(const names& only = {}) {
        server.wait_for_work(std::chrono::minutes{1});
        return examine(server, [&](std::string_view name) { return only.empty() || only.contains(name); });
    }

    flawed_client& add_client(client_flaw flaw, std::unique_ptr<work> to_do = make_ping_work()) {
        flawed_client& added = client.emplace(*client_device, *place.loop, address, std::move(to_do), flaw);
        step = [&added] { added.step(); };
        return added;
    }

    conform::clients::responder listen() {
        auto listener = server_device->listen(*detail::socket_address::numeric("127.0.0.1", 0)).value();
        address = listener->bound();
        const auto run_until = [this](const std::function<bool()>& done, detail::duration limit) {
            return place.loop->run_until(
                [&] {
                    step();
                    return done();
                },
                limit);
        };
        return {{*place.loop, *server_device, run_until}, std::move(listener)};
    }

    sim_world place{with_windows()};
    std::shared_ptr<detail::provider> server_device = place.net.make_provider(place.server_device);
    std::shared_ptr<detail::provider> client_device = place.net.make_provider(place.client_device);
    detail::socket_address address;
    std::function<void()> step = [] {};
    conform::clients::responder server = listen();
    std::optional<flawed_client> client;
};

names with(verdict outcome, const examination& made) {
    names found;
    for (const conform::finding& each : made.findings) {
        if (each.outcome != outcome) { continue; }
        found.insert(each.checked.name);
        CAPTURE(each.checked.name);
        CHECK(each.reason.empty() == (outcome != verdict::skip));
        for (const std::string& detail : {each.failure.sent, each.failure.expected, each.failure.seen}) {
            CHECK(detail.empty() == (outcome != verdict::fail));
        }
    }
    return found;
}

names failures_of(client_flaw flaw) {
    bench on;
    on.add_client(flaw);
    return with(verdict::fail, on.run());
}

names failures_of_first_send(const std::function<void(words&)>& spoil) {
    bench on;
    on.add_client(none).spoil_send = [&spoil, is_first = true](blob& send) mutable {
        if (!std::exchange(is_first, false)) { return; }
        words message = to_words(send);
        spoil(message);
        send = to_bytes(message);
    };
    return with(verdict::fail, on.run());
}

examination examine_library(const client_options& options) {
    bench on;
    std::optional<test_client> client;
    std::deque<std::function<std::optional<std::error_code>()>> under_way;
    std::uint32_t runs = 0;
    const auto start = [&](const auto& called, std::size_t size) {
        const auto call = client->start(called, {1, on_heap(size), 2}, {.resend = true});
        under_way.emplace_back([call] { return call->completions > 0 ? std::optional{call->error} : std::nullopt; });
    };
    on.step = [&] {
        while (!under_way.empty() && under_way.front()() == std::error_code{}) { under_way.pop_front(); }
        if (!under_way.empty() && !under_way.front()()) { return; }
        // The run is over, or a call of it has failed.
        under_way.clear();
        if (client) { client->core->close(); }
        client.emplace(on.place, on.address.as(transport::verbs), options);
        for (int count = 0; count < 48; ++count) {
            if (runs % 2 == 0) {
                start(ping::echo, 2501);
            } else {
                start(ping::long_echo, 1997);
            }
        }
        ++runs;
    };
    return on.run();
}

TEST_CASE("a sound client passes every check that its work has an occasion for", "[conform]") {
    bench on;
    on.add_client(none);
    const examination made = on.run();
    CHECK(with(verdict::fail, made) == names{});
    CHECK(with(verdict::skip, made) == names{"write-data"});
    CHECK(made.abandoned_in.empty());
}

TEST_CASE("each check of a sound client passes when it is made alone", "[conform]") {
    for (const conform::rule& each : conform::clients::all_rules()) {
        bench on;
        on.add_client(none, each.name == "write-data" ? make_nfs_work() : make_ping_work());
        CHECK(with(verdict::pass, on.run({each.name})) == names{each.name});
    }
}

TEST_CASE("the library's client passes every check of ping once it offers no pad", "[conform]") {
    const examination made = examine_library({.write_pad = false});
    CHECK(with(verdict::fail, made) == names{});
    CHECK(with(verdict::skip, made) == names{"fence-error", "write-data"});
}

TEST_CASE("a wrong header or record fails its check", "[conform]") {
    CHECK(failures_of(sets_reserved_bit) == names{"private-form"});
    CHECK(failures_of_first_send([](words& send) { send[1] = 2; }) == names{"header-version"});
    CHECK(failures_of_first_send([](words& send) { send[3] = conform::rdma_msgp; }) == names{"header-type"});
    CHECK(failures_of_first_send([](words& send) { send[3] = conform::rdma_nomsg; }) == names{"header-form"});
    CHECK(failures_of_first_send([](words& send) { send.resize(8); }) == names{"header-form"});
    CHECK(failures_of_first_send([](words& send) { send.resize(4); }) == names{"header-form"});
    // The XID of the RPC message is 13 words from the end of a reduced echo.
    CHECK(failures_of_first_send([](words& send) { ++send[send.size() - 13]; }) == names{"header-xid"});
}

TEST_CASE("a client that exceeds its credits fails those checks", "[conform]") {
    CHECK(failures_of(assumes_two_credits) == names{"credits-first"});
    CHECK(failures_of(ignores_grant) == names{"credits-grant", "credits-shrink"});
    CHECK(failures_of(ignores_lower_grant) == names{"credits-shrink"});
}

TEST_CASE("checks that rest on credits are skipped for a client that ignores them", "[conform]") {
    bench on;
    on.add_client(ignores_grant);
    const examination made = on.run({"credits-grant", "drop-done"});
    CHECK(made.findings.back().reason == "it needs a client that keeps to its credits");
}

TEST_CASE("a client with a wrong threshold fails the check of that case", "[conform]") {
    CHECK(failures_of(ignores_announced_size) == names{"inline-threshold", "resend-framing"});
    CHECK(failures_of(assumes_own_size) == names{"inline-default"});
    // It takes the threshold of replies from there too.
    CHECK(failures_of(skips_format_identifier) == names{"inline-foreign", "reply-room"});
    CHECK(failures_of(posts_small_receives) == names{"inline-raised"});
}

TEST_CASE("a wrong Read chunk fails its check", "[conform]") {
    CHECK(failures_of(reduces_any_opaque) == names{"read-eligible"});
    CHECK(failures_of(counts_position_to_length_word) == names{"read-position"});
    CHECK(failures_of(cuts_read_chunk) == names{"read-length"});
    CHECK(failures_of(pads_read_chunk) == names{"read-no-pad"});
    CHECK(failures_of(leaves_pad_inline) == names{"read-inline-pad"});
    CHECK(failures_of(drops_pad_from_long_call) == names{"read-zero-pad"});
}

TEST_CASE("wrong room for a reply fails its check", "[conform]") {
    CHECK(failures_of(cuts_write_chunk) == names{"write-room"});
    CHECK(failures_of(pads_write_chunk) == names{"write-no-pad"});
    CHECK(failures_of(cuts_reply_chunk) == names{"reply-room"});
    CHECK(failures_of(forgets_reply_header) == names{"reply-header"});
}

TEST_CASE("a client that ignores the length that the header gives a Reply chunk fails", "[conform]") {
    CHECK(failures_of(ignores_stated_length) == names{"reply-length"});
}

TEST_CASE("over NFS a client fails by what it does with the data", "[conform]") {
    const names both{"reply-length", "write-data"};
    const auto passes_of = [&](client_flaw flaw) {
        bench on;
        on.add_client(flaw, make_nfs_work());
        const examination made = on.run(both);
        CHECK(with(verdict::skip, made) == names{});
        return with(verdict::pass, made);
    };
    CHECK(passes_of(none) == both);
    CHECK(passes_of(ignores_stated_length) == names{"write-data"});
    CHECK(passes_of(shifts_placed_data) == names{"reply-length"});
}

TEST_CASE("an rkey that outlives its call fails the check of that chunk", "[conform]") {
    CHECK(failures_of(keeps_read_keys) == names{"fence-read"});
    CHECK(failures_of(keeps_write_keys) == names{"fence-write"});
    CHECK(failures_of(keeps_reply_keys) == names{"fence-reply"});
    CHECK(failures_of(keeps_keys_after_error) == names{"fence-error"});
    CHECK(failures_of(pools_write_chunks) == names{"fence-write", "fence-error"});
}

TEST_CASE("a client that sets R and refuses invalidation fails", "[conform]") {
    CHECK(failures_of(refuses_invalidation) == names{"invalidate-taken"});
}

TEST_CASE("an error that does not end its call fails its check", "[conform]") {
    CHECK(failures_of(ignores_err_vers) == names{"error-vers"});
    CHECK(failures_of(retries_after_err_chunk) == names{"error-chunk"});
}

TEST_CASE("a message that is not discarded fails its check", "[conform]") {
    CHECK(failures_of(takes_short_message) == names{"drop-short"});
    CHECK(failures_of(takes_any_version) == names{"drop-version"});
    CHECK(failures_of(closes_on_cut_lists) == names{"drop-lists"});
    CHECK(failures_of(takes_any_error) == names{"drop-error"});
    CHECK(failures_of(takes_rdma_msgp) == names{"drop-msgp"});
    CHECK(failures_of(takes_rdma_done) == names{"drop-done"});
}

TEST_CASE("a wrong resend fails its check", "[conform]") {
    CHECK(failures_of(resends_old_keys) == names{"resend-call"});
    CHECK(failures_of(resends_other_data) == names{"resend-call"});
    CHECK(failures_of(resends_old_framing) == names{"inline-threshold", "resend-framing"});
}

TEST_CASE("a client that does one call at a time is skipped where several are needed", "[conform]") {
    bench on;
    on.add_client(none, make_nfs_work());
    const names several{"credits-first", "credits-grant", "credits-shrink"};
    CHECK(with(verdict::skip, on.run(several)) == several);
}

TEST_CASE("a client that stops calling ends the examination", "[conform]") {
    bench on;
    on.add_client(none);
    on.step = [&] {
        if (on.server.findings().is_decided(conform::clients::criteria::credits_first)) { on.client.reset(); }
        if (on.client) { on.client->step(); }
    };
    const examination made = on.run();
    CHECK(made.abandoned_in == "credits-grant");
    CHECK(made.findings.back().reason == "the client stopped calling");
}

TEST_CASE("a second host is turned away and a host gets sixteen connections", "[conform]") {
    bench on;
    on.place.client_device.host = "127.0.0.9";
    const auto other_host = on.place.net.make_provider(on.place.client_device);
    std::deque<conform::raw_peer> peers;
    const auto connects = [&](detail::provider& from) {
        peers.emplace_back(from, *on.place.loop).connect(on.address);
        on.place.settle();
        return peers.back().established();
    };
    CHECK(connects(*on.client_device));
    CHECK_FALSE(connects(*other_host));
    for (int count = 1; count < 16; ++count) { CHECK(connects(*on.client_device)); }
    CHECK_FALSE(connects(*on.client_device));
}

TEST_CASE("a Read chunk above the limit is refused unread", "[conform]") {
    bench on;
    conform::raw_peer peer{*on.client_device, *on.place.loop};
    peer.connect(on.address);
    on.place.settle();
    peer.send(
        to_bytes(conform::wire_header{.type = conform::rdma_nomsg, .reads = {{0, {7, UINT32_MAX, 0}}}}.encoded()));
    on.server.wait_for_work(std::chrono::minutes{1});
    on.place.settle();
    REQUIRE(peer.inbox().size() == 1);
    CHECK(to_words(peer.inbox().front().bytes) == words{1, 1, 4, conform::rdma_error, conform::err_chunk});
}

TEST_CASE("a flood of calls ends its connection", "[conform]") {
    bench on;
    conform::raw_peer peer{*on.client_device, *on.place.loop};
    peer.connect(on.address);
    on.place.settle();
    // The bursts are within the Receives, so that only the limit on waiting messages can end it.
    int bursts = 0;
    for (; bursts < 100 && !peer.failure(); ++bursts) {
        for (int count = 0; count < 32; ++count) { peer.send(to_bytes(conform::wire_header{}.encoded())); }
        on.place.settle();
    }
    CHECK(bursts == 256 / 32 + 1);
}

TEST_CASE("calls with random words in them end in a report", "[conform]") {
    for (const unsigned seed : {1U, 2U, 3U, 4U}) {
        CAPTURE(seed);
        bench on;
        flawed_client& client = on.add_client(none, seed % 2 == 0 ? make_ping_work() : make_nfs_work());
        client.spoil_send = [random = std::mt19937{seed}](blob& send) mutable {
            // The XID stays, or the client would soon wait for ever with all its credits.
            const std::size_t at = 4 + random() % 400;
            if (at < std::min<std::size_t>(send.size(), 60)) { send[at] = static_cast<std::byte>(random()); }
        };
        CHECK_FALSE(with(verdict::fail, on.run()).empty());
    }
}

}  // namespace
}  // namespace rpcrdma::test
