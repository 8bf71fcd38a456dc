/// The checks of NFSv4 against servers that are wrong on purpose, on the simulated device.

#include "tests/conform/servers/checked_server.hpp"
#include "tests/conform/servers/nfs4_server.hpp"
#include "tools/conform/nfs4/scratch_folder.hpp"

#include <map>
#include <random>

namespace rpcrdma::test {
namespace {

using conform::wire_header;
using enum nfs4_flaw;

struct nfs4_export {
    explicit nfs4_export(nfs4_flaw above = none, const flaw& below = {})
        : files{above}, server{below, conform::nfs_program, 4, std::ref(files)} {}

    const conform::subject& prepare(std::uint32_t minor_version = 1, const std::string& path = "/srv/scratch") {
        const conform::nfs4::files& made =
            folder.emplace(server.way, minor_version, path, conform::scratch_plan{false}).prepared();
        return on.emplace(conform::subject{server.way, conform::nfs4::make_service(made), {}, made});
    }
    /// Whatever the server does wrong, nothing may stay on it.
    verdicts check(std::string_view start, std::uint32_t minor_version = 1) {
        verdicts found = checked_server::check(prepare(minor_version), start);
        folder.reset();
        CHECK(files.entries() == 0);
        return found;
    }

    nfs4_server files;
    checked_server server;
    std::optional<conform::nfs4::scratch_folder> folder;
    std::optional<conform::subject> on;
};

names failures_of(nfs4_flaw wrong) { return nfs4_export{wrong}.check("nfs4").failed; }
names failures_of(const flaw& wrong, std::string_view start = "nfs4") {
    return nfs4_export{none, wrong}.check(start).failed;
}

names starting_with(std::string_view start, names all) {
    std::erase_if(all, [&](std::string_view each) { return !each.starts_with(start); });
    return all;
}

TEST_CASE("a sound NFSv4.1 server passes every check of NFSv4 and keeps no session", "[conform][rfc8267]") {
    nfs4_export sound;
    const verdicts found = sound.check("");
    CHECK(found.failed == names{});
    CHECK(starting_with("nfs4", found.skipped) == names{});
    CHECK(starting_with("write", found.skipped) == names{"write-pairs"});
    CHECK(sound.files.sessions() == 0);
}

TEST_CASE("NFSv4.0 skips what needs a session", "[conform][rfc8267]") {
    const verdicts found = nfs4_export{}.check("", 0);
    CHECK(found.failed == names{});
    CHECK(starting_with("nfs4", found.skipped) == names{"nfs4-session-sizes", "nfs4-session-call", "nfs4-session-reply",
                                                        "nfs4-replay-once", "nfs4-replay-data", "nfs4-replay-write",
                                                        "nfs4-replay-reply", "nfs4-replay-inline", "nfs4-callback",
                                                        "nfs4-callback-rebind"});
}

TEST_CASE("what NFSv4 allows a server fails no check", "[conform]") {
    CHECK(nfs4_export{moves_little}.check("").failed == names{});
    const verdicts tried = nfs4_export{tries_backchannel}.check("nfs4-callback");
    CHECK(tried.failed == names{});
    CHECK(tried.skipped == names{});
    CHECK(nfs4_export{delegates_nothing}.check("nfs4-callback").skipped ==
          names{"nfs4-callback", "nfs4-callback-rebind"});
}

TEST_CASE("a server that refuses several chunks in a list has those checks skipped", "[conform][rfc8267-6.4.2]") {
    const flaw takes_one = in_calls([](words& message) {
        words rest = message;
        const wire_header header = wire_header::take(rest);
        if (header.writes.size() > 1 ||
            (!header.reads.empty() && header.reads.front().first != header.reads.back().first)) {
            message[3] = 99;
        }
    });
    const verdicts found = nfs4_export{none, takes_one}.check("nfs4");
    CHECK(found.failed == names{});
    CHECK(found.skipped == names{"nfs4-write-two", "nfs4-read-each", "nfs4-read-more", "nfs4-read-between"});
}

TEST_CASE("bytes after a small WRITE that are stored as its data fail the checks that have some",
          "[conform][rfc8267-6.4.2]") {
    CHECK(failures_of(stores_tail) == names{"nfs4-write-tail", "nfs4-write-two"});
}

TEST_CASE("other wrong uses of Read chunks fail their checks", "[conform][rfc8267-6.1]") {
    CHECK(failures_of(mixes_read_chunks) == names{"nfs4-write-two"});
    CHECK(failures_of(writes_after_failure) == names{"nfs4-write-unreached"});
    CHECK(failures_of(cuts_link_text) == names{"nfs4-create-link"});
    const flaw misses_bytes{.spoil_work = [](detail::work_request& work) {
        if (work.operation == detail::opcode::read && work.sges[0].length > 1000) { work.sges[0].length -= 100; }
    }};
    CHECK(failures_of(misses_bytes) ==
          names{"nfs4-write-tail", "nfs4-write-read", "nfs4-long-call", "nfs4-session-call"});
}

TEST_CASE("wrong pairing of results and Write chunks fails its checks", "[conform][rfc8267-6.4.1]") {
    CHECK(failures_of(passes_chunk_on) == names{"nfs4-read-nothing"});
    CHECK(failures_of(keeps_link_text_inline) == names{"nfs4-link-text"});
    CHECK(failures_of(places_only_on_success) == names{"nfs4-read-then-error"});
    CHECK(includes(failures_of(places_last), {"nfs4-read-fewer", "nfs4-read-nothing", "nfs4-link-text"}));
    CHECK(failures_of(loses_later_reads) == names{"nfs4-read-several", "nfs4-read-fewer", "nfs4-read-each",
                                                  "nfs4-read-more", "nfs4-read-empty", "nfs4-read-between",
                                                  "nfs4-read-nothing"});
}

TEST_CASE("a Write chunk that is unused and not echoed so fails its checks", "[conform][rfc8166-4.3.2.2]") {
    CHECK(includes(failures_of(in_headers([](wire_header& header) {
                       for (conform::wire_chunk& chunk : header.writes) {
                           if (!chunk.empty() && chunk[0].length == 0) { chunk[0].length = 1; }
                       }
                   })),
                   {"nfs4-read-tail", "nfs4-read-more", "nfs4-read-unreached", "nfs4-read-failed"}));
}

flaw in_reply_length(const std::function<void(const wire_header&, std::uint32_t& length)>& spoil) {
    return in_headers([spoil](wire_header& header) {
        if (header.type != conform::rdma_nomsg) { return; }
        const auto is_used = [](const conform::wire_segment& each) { return each.length > 0; };
        spoil(header, std::find_if(header.reply->rbegin(), header.reply->rend(), is_used)->length);
    });
}

TEST_CASE("a Reply chunk's length that is wrongly reported fails the checks of long replies",
          "[conform][rfc8166-4.3.3]") {
    const int error = GENERATE(-4, 4);
    CHECK(includes(failures_of(in_reply_length([error](const wire_header&, std::uint32_t& length) {
                       length += static_cast<std::uint32_t>(error);
                   })),
                   {"nfs4-long-reply", "nfs4-long-readdir", "nfs4-long-getattr", "nfs4-long-and-read"}));
}

TEST_CASE("a Reply chunk's length that counts a Write chunk's data fails that check", "[conform][rfc8166-4.3.3]") {
    CHECK(failures_of(in_reply_length([](const wire_header& header, std::uint32_t& length) {
                          if (!header.writes.empty()) { length += header.writes[0][0].length / 4 * 4; }
                      }),
                      "nfs4-long") == names{"nfs4-long-and-read"});
}

TEST_CASE("a server that takes the threshold for larger fails the checks around it", "[conform][rfc8166-4.3.3]") {
    CHECK(failures_of({.spoil_peer_private_data = [](blob& data) { data = conform::private_data(4, 4); }}) ==
          names{"nfs4-long-reply", "nfs4-long-getattr"});
}

TEST_CASE("wrong sizes of a session fail their checks", "[conform][rfc5661-18.36.3]") {
    CHECK(failures_of(raises_session_sizes) == names{"nfs4-session-sizes"});
    CHECK(failures_of(counts_transport_header) == names{"nfs4-session-call"});
    CHECK(failures_of(ignores_max_response) == names{"nfs4-session-reply"});
}

TEST_CASE("a replay that keeps the old framing fails the checks of replays", "[conform][rfc5661-2.10.6]") {
    CHECK(failures_of(caches_reduced) == names{"nfs4-replay-write", "nfs4-replay-reply", "nfs4-replay-inline"});
    CHECK(failures_of(replays_inline) == names{"nfs4-replay-write"});

    std::map<std::uint32_t, wire_header> first_headers;
    CHECK(failures_of(in_calls([&](words& message) {
                          wire_header header = wire_header::take(message);
                          const wire_header& first = first_headers.emplace(header.xid, header).first->second;
                          header.writes = first.writes;
                          header.reply = first.reply;
                          message = header.encoded() + message;
                      }),
                      "nfs4-replay") == names{"nfs4-replay-write", "nfs4-replay-reply", "nfs4-replay-inline"});
}

TEST_CASE("a reply cache that fails above the transport fails one check", "[conform][rfc5661-2.10.6]") {
    CHECK(failures_of(runs_replay_again) == names{"nfs4-replay-once"});
    const verdicts found = nfs4_export{caches_no_data}.check("nfs4");
    CHECK(found.failed == names{"nfs4-replay-data"});
    CHECK(found.skipped == names{"nfs4-replay-write", "nfs4-replay-reply", "nfs4-replay-inline"});
}

TEST_CASE("wrong callbacks fail their checks", "[conform][rfc8167]") {
    CHECK(failures_of(ignores_rebinding) == names{"nfs4-callback-rebind"});
    CHECK(failures_of(ignores_callback_reply) == names{"nfs4-callback"});
    const auto in_callbacks = [](std::size_t index, std::uint32_t value) {
        return flaw{.spoil_send = [=](words& message) {
            if (part(message, 3, 4) == words(4) && part(message, 8, 1) == words{0}) { message[index] = value; }
        }};
    };
    const auto [index, value] = GENERATE(std::pair{0U, 77U}, std::pair{2U, 0U}, std::pair{10U, 100003U});
    CHECK(failures_of(in_callbacks(index, value), "nfs4-callback") == names{"nfs4-callback", "nfs4-callback-rebind"});
}

TEST_CASE("an export that cannot be used is named with the cause and left empty", "[conform]") {
    const auto expect_refusal = [](nfs4_flaw state, const std::string& path, const std::string& complaint) {
        nfs4_export exported{state};
        CHECK_THROWS_WITH(exported.prepare(1, path), complaint);
        CHECK(exported.files.entries() == 0);
    };
    expect_refusal(
        none, "/srv/other",
        "looking up /srv/other from the server's root failed: expected LOOKUP to succeed; seen: NFS4ERR_NOENT");
    expect_refusal(in_grace, "/srv/scratch", "the server is in its grace period; wait for its end, or raise --timeout");
    expect_refusal(full, "srv//scratch/",
                   "filling a folder in srv//scratch/ failed: expected WRITE to succeed; seen: NFS4ERR_NOSPC");
}

TEST_CASE("results that are cut short or garbled end a check and nothing else", "[conform]") {
    nfs4_export exported;
    const conform::subject& on = exported.prepare();
    std::mt19937 random{GENERATE(1U, 2U, 3U, 4U)};
    exported.files.spoil_results = [&](words& results) {
        if (results.empty() || random() % 3 != 0) { return; }
        constexpr std::array odd_words{0U, 1U, 3U, 10008U, 0x7fffffffU, 0xfffffffdU, 0xffffffffU};
        const std::size_t index = random() % std::min<std::size_t>(results.size(), 32);
        results[index] = odd_words[random() % odd_words.size()];
        if (random() % 4 == 0) { results.resize(index); }
    };
    CHECK(checked_server::check(on).failed.size() > 20);
    exported.files.spoil_results = {};
    exported.folder.reset();
    CHECK(exported.files.entries() == 0);
}

}  // namespace
}  // namespace rpcrdma::test
