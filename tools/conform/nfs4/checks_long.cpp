/// COMPOUNDs around and above the inline thresholds (RFC 8166, section 3.5, and RFC 8267, section 6.2).

#include "checks.hpp"
#include "tools/conform/echo.hpp"

#include <fmt/core.h>

#include <set>

namespace conform::nfs4 {
namespace {

using enum strength;

constexpr std::array thresholds_kib{1U, 4U};
constexpr std::uint32_t listing_bytes = 16 * 1024;

void calls_at_threshold(const subject& on) {
    const files& prepared = on.nfs4();
    const auto write_and_ask_size = [&](const blob& data) {
        return operations{putfh(prepared.written), write(0, data), getattr({size_attribute})};
    };
    for (const std::uint32_t kib : thresholds_kib) {
        probe link{on.server, private_data(kib, 4)};
        client nfs{link, prepared.caller};
        const std::size_t room = std::min(kib * 1024, link.their_receive_bytes()) - plain_header_bytes;
        const std::size_t fitting = room - nfs.bytes_of(write_and_ask_size({}));
        if (fitting >= prepared.max_write_bytes) {
            throw skipped{fmt::format("it needs a maxwrite above {}", fitting)};
        }
        for (const std::size_t size : {fitting - 3, fitting, fitting + 1}) {
            nfs.run_on(prepared.written, truncate()).after(op::setattr);
            const blob data = some_data(size);
            const words call = nfs.make(write_and_ask_size(data)).whole();
            results got{link, size <= fitting ? link.ask({}, call) : link.ask_long({}, call)};
            const std::uint32_t count = got.after(op::putfh).take_write(size);
            expect_size_last(got, count);
            expect_written(link, read_back(link, nfs, prepared, count), slice(data, 0, count));
        }
    }
}

void replies_at_threshold(const subject& on) {
    const files& prepared = on.nfs4();
    for (const std::uint32_t kib : thresholds_kib) {
        probe link{on.server, private_data(4, kib)};
        client nfs{link, prepared.caller};
        const std::uint32_t threshold = std::min(kib * 1024, link.their_send_bytes());
        const auto expect_reply = [&](std::uint32_t count, const wire_header& chunks) {
            const answer reply =
                link.ask(chunks, nfs.make({putfh(prepared.read), read(0, count), getattr({size_attribute})}).whole());
            link.expect(reply.bytes <= kib * 1024, fmt::format("a Send of at most {} bytes", kib * 1024));
            if (chunks.reply) { expect_reply_echo(link, reply, *chunks.reply); }
            results got{link, reply};
            expect_read(got.after(op::putfh), prepared, 0, count);
            expect_size_last(got, prepared.data.size());
            return static_cast<std::uint32_t>(reply.bytes);
        };
        const std::uint32_t overhead = expect_reply(0, {});
        link.expect(overhead < threshold / 2, "a short reply to a READ of nothing");
        const std::uint32_t fitting = threshold - overhead;
        expect_reply(fitting, {});

        // Its echo makes the header longer, so a reply that would fit alone may not fit beside it.
        const wire_header chunks{.reply = link.sink({2 * threshold})};
        const auto echo_bytes = static_cast<std::uint32_t>(4 * chunks.encoded().size() - plain_header_bytes);
        for (const std::uint32_t count : {fitting - echo_bytes, fitting - echo_bytes + 1, fitting, fitting + 1}) {
            expect_reply(count, chunks);
        }
    }
}

/// Takes the result of a READDIR of the folder `listed`.
void expect_listing(results& got) {
    const std::vector<std::string> all = listed_names();
    std::set<words> missing;
    for (const std::string& name : all) { missing.insert(text(name)); }
    got.after(op::readdir).take(verifier_words);
    while (got.take_word() != 0) {
        got.take_hyper();  // The cookie.
        got.link().expect(missing.erase(opaque(got.take_opaque())) == 1,
                          "only names that are in the folder, once each");
        got.take_array();
        got.take_opaque();
    }
    const bool is_whole = got.take_word() != 0;
    got.link().expect(is_whole ? missing.empty() : missing.size() < all.size(), "every name, or some and no eof");
}

void long_listing(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    const wire_chunk room = link.sink({3, 4099, listing_bytes});
    const answer reply = link.ask({.reply = room}, nfs.make({putfh(prepared.listed), readdir(listing_bytes),
                                                             putfh(prepared.read), getattr({size_attribute})})
                                                       .whole());
    expect_reply_echo(link, reply, room);
    results got{link, reply};
    expect_listing(got.after(op::putfh));
    expect_size_last(got.after(op::putfh), prepared.data.size());
}

/// Not every server has an attribute of unbounded size, such as an ACL. So the reply is made long by asking several
/// times for all that describe a file and stay as they are.
void long_attributes(const subject& on) {
    constexpr std::uint32_t threshold = 1024;
    const files& prepared = on.nfs4();
    const operation steady = getattr({0xfc1f87ff, 0x00b8023e});
    probe link{on.server, private_data(4, threshold / 1024)};
    client nfs{link, prepared.caller};
    const words once = nfs.run_on(prepared.link, steady).after(op::getattr).rest();
    link.expect(!once.empty(), "attributes");

    operations all(1 + threshold / (4 * (2 + once.size())), steady);
    all.insert(all.begin(), putfh(prepared.link));
    const wire_chunk room = link.sink({threshold, 3 * threshold});
    const answer reply = link.ask({.reply = room}, nfs.make(all).whole());
    link.expect(reply.bytes <= threshold, "a reply in the Reply chunk");
    expect_reply_echo(link, reply, room);
    results got{link, reply};
    got.after(op::putfh);
    for (std::size_t count = 1; count < all.size(); ++count) {
        link.expect(got.after(op::getattr).take(once.size()) == once, "the attributes that came inline");
    }
    got.expect_end();
}

void both_chunks(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    const wire_header chunks{.writes = {link.sink({5001})}, .reply = link.sink({2 * listing_bytes})};
    const answer reply = link.ask(
        chunks,
        nfs.make({putfh(prepared.read), read(0, 5001), putfh(prepared.listed), readdir(listing_bytes)}).whole());
    expect_reply_echo(link, reply, *chunks.reply);
    results got{link, reply};
    expect_read(got.after(op::putfh), prepared, 0, 5001, echoes_of(link, reply, chunks.writes)[0]);
    expect_listing(got.after(op::putfh));
    got.expect_end();
}

}  // namespace

std::vector<check> long_message_checks() {
    return {
        {"nfs4-long-call", must, "8166 3.5", "a COMPOUND may just fill the threshold, or just exceed it as a long call",
         calls_at_threshold},
        {"nfs4-long-reply", must, "8166 4.3.3", "a reply goes inline only if it fits together with its header",
         replies_at_threshold},
        {"nfs4-long-readdir", must, "8166 3.5.3", "a long READDIR is in the Reply chunk", long_listing},
        {"nfs4-long-getattr", must, "8166 3.5.3", "long attributes are in the Reply chunk", long_attributes},
        {"nfs4-long-and-read", must, "8166 4.3.3", "a Reply chunk's length leaves out what a Write chunk has taken",
         both_chunks},
    };
}

}  // namespace conform::nfs4
