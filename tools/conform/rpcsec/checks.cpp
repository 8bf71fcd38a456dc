/// RPCSEC_GSS on RPC-over-RDMA (RFC 8166, section 8.2.2).

#include "checks.hpp"

#include "context.hpp"
#include "tcp_call.hpp"
#include "tools/conform/echo.hpp"

#include <fmt/core.h>

namespace conform::rpcsec {
namespace {

using enum strength;

/// Which levels a check is for.
enum class levels : std::uint8_t { all, unwrapped, wrapped };

/// Runs `body` on a connection and a context of its own for each of those that were asked for.
void at_each_level(const subject& on, levels wanted, const std::function<void(probe&, context&)>& body) {
    std::vector<security> chosen = on.kerberos().levels;
    std::erase_if(chosen, [&](security each) {
        return wanted != levels::all && (each == security::krb5) != (wanted == levels::unwrapped);
    });
    if (chosen.empty()) {
        throw skipped{wanted == levels::wrapped ? "it needs --sec krb5i or krb5p" : "it needs --sec krb5"};
    }
    for (const security level : chosen) {
        probe link{on.server};
        try {
            context keys{link, on.kerberos().service, level};
            body(link, keys);
            keys.destroy();
        } catch (mismatch& failure) {
            failure.sent = fmt::format("under {}, {}", to_string(level), failure.sent);
            throw;
        }
    }
}

void expect_null_call(probe& link, context& keys) {
    const protected_call call = keys.protect(link.null_call());
    link.expect(keys.unprotect(link.ask({}, call.whole), call).results().empty(), "no results");
}

void short_messages(const subject& on) { at_each_level(on, levels::all, expect_null_call); }

void context_in_chunks(const subject& on) {
    const settings& chosen = on.kerberos();
    probe link{on.server};
    context keys{link, chosen.service, chosen.levels.front(), [&](const words& call) {
                     const wire_header chunks{.writes = {link.sink({4096})}, .reply = link.sink({4096})};
                     answer got = link.ask_long(chunks, call);
                     expect_echo(link, got, {filled(chunks.writes[0], 0)});
                     return got;
                 }};
    expect_null_call(link, keys);
    keys.destroy();
}

void also_on_tcp(const subject& on) {
    const std::uint16_t port = on.kerberos().tcp_port;
    if (on.server.program != nfs_program) { throw skipped{"it needs an NFS server"}; }
    const words call = probe{on.server}.null_call();
    const auto start = call_over_tcp(on.server, port, call);
    if (start && *start == words{call[0], 1}) { return; }
    throw_if_own_shortage(start.error());
    throw mismatch{fmt::format("a NULL call to TCP port {} (see --tcp-port)", port), "a reply",
                   start ? "something else" : start.error().message()};
}

void eligible_as_ever(const subject& on) {
    constexpr std::uint32_t size = 5001;
    service& data = on.data();
    at_each_level(on, levels::unwrapped, [&](probe& link, context& keys) {
        const split_call plain = data.store(link, some_data(size));
        const protected_call store = keys.protect(plain.whole());
        const split_call cut =
            split_at(store.whole, plain.before.size() - 1 + store.whole.size() - plain.whole().size());
        const answer stored = link.ask({.reads = link.source(cut.position(), cut.data)}, cut.reduced());
        data.expect_stored(link, keys.unprotect(stored, store), plain.data);

        const protected_call fetch = keys.protect(data.fetch(link, size));
        const wire_chunk room = link.sink({size});
        const answer got = keys.unprotect(link.ask({.writes = {room}}, fetch.whole), fetch);
        expect_echo(link, got, {filled(room, data.fetched_bytes(got.results(), size))});
        expect_fetched(link, data, got, size, link.contents(got.header.writes[0]));
    });
}

void long_messages(const subject& on) {
    service& data = on.data();
    at_each_level(on, levels::all, [&](probe& link, context& keys) {
        for (const std::uint32_t size : {1U, 20'001U}) {
            const wire_header chunks{.reply = link.sink({4099, 30'000})};
            const auto ask = [&](const protected_call& call) {
                const answer got = link.ask_long(chunks, call.whole, {101, 4099});
                keys.require_level(got);
                expect_reply_echo(link, got, *chunks.reply);
                return keys.unprotect(got, call);
            };
            const split_call plain = data.store(link, some_data(size));
            data.expect_stored(link, ask(keys.protect(plain.whole())), plain.data);
            expect_fetched(link, data, ask(keys.protect(data.fetch(link, size))), size);
        }
    });
}

/// A client should offer no Write chunk here, so a server may also refuse the call.
void reply_not_reduced(const subject& on) {
    constexpr std::uint32_t size = 301;
    service& data = on.data();
    at_each_level(on, levels::wrapped, [&](probe& link, context& keys) {
        const protected_call call = keys.protect(data.fetch(link, size));
        const wire_chunk room = link.sink({4096});
        const answer got = link.ask({.writes = {room}}, call.whole);
        if (is_refusal(got)) { return; }
        link.expect(got.header.writes == std::vector(1, filled(room, 0)), "the Write chunk unused, or a refusal");
        expect_fetched(link, data, keys.unprotect(got, call), size);
    });
}

/// Sends the call with the opaque whose length is at `index` in a Read chunk.
void expect_refused(probe& link, const context& keys, const protected_call& call, std::size_t index) {
    const split_call cut = split_at(call.whole, index);
    link.send({.reads = link.source(cut.position(), cut.data)}, cut.reduced());
    const auto got = link.try_receive();
    if (got) { keys.require_level(*got); }
    link.expect(is_refusal(got) || got->is_denied(), "ERR_CHUNK, GARBAGE_ARGS, a denial or a disconnect");
}

/// Under integrity the chunk is the item that would else be eligible. Under privacy that is hidden, so it is the body.
void call_not_reduced(const subject& on) {
    service& data = on.data();
    at_each_level(on, levels::wrapped, [&](probe& link, context& keys) {
        // With no pad, a server that puts the call together again finds its checksum right.
        const split_call plain = data.store(link, some_data(300));
        // A refusal means nothing unless the same call, whole, is taken.
        const protected_call whole = keys.protect(plain.whole());
        data.expect_stored(link, keys.unprotect(link.ask({}, whole.whole), whole), plain.data);
        const protected_call call = keys.protect(plain.whole());
        constexpr std::size_t length_and_sequence = 2;
        const std::size_t index_in_arguments = plain.before.size() - 1 - data.call(link, 0).size();
        expect_refused(link, keys, call,
                       call.body_index +
                           (keys.level() == security::krb5i ? length_and_sequence + index_in_arguments : 0));
    });
}

void verifier_not_reduced(const subject& on) {
    at_each_level(on, levels::all, [](probe& link, context& keys) {
        const protected_call call = keys.protect(link.null_call());
        expect_refused(link, keys, call, call.verifier_index);
    });
}

}  // namespace

std::vector<check> checks() {
    return {
        {"gss-short", must, "8166 8.2.2", "a context is made on the connection, and protects a Short message",
         short_messages},
        {"gss-context-long", must, "8166 8.2.2", "a context may be made by a long call, and its token takes no chunk",
         context_in_chunks},
        {"gss-tcp", must, "8166 8.2.2.1", "an NFS server that takes RPCSEC_GSS also answers on TCP", also_on_tcp},
        {"gss-chunks", must, "8166 8.2.2.2", "authentication alone leaves items eligible for chunks", eligible_as_ever},
        {"gss-long", must, "8166 8.2.2.3", "a long call and a Reply chunk work at each level", long_messages},
        {"gss-whole-reply", must, "8166 8.2.2.3", "under integrity or privacy no result takes a Write chunk",
         reply_not_reduced},
        {"gss-whole-call", must, "8166 6.1", "under integrity or privacy a call that was reduced is refused",
         call_not_reduced},
        {"gss-whole-verifier", should, "8166 8.2.2", "a call whose verifier is in a Read chunk is refused",
         verifier_not_reduced},
    };
}

}  // namespace conform::rpcsec
