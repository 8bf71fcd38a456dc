/// Read lists.

#include "check.hpp"
#include "tools/rpcping/ping_program.hpp"

namespace conform {
namespace {

using enum strength;
namespace ping = rpcping::ping;

void long_call(const subject& on) {
    probe link{on.server};
    const answer got = link.ask_long({}, link.null_call());
    link.expect(got.is_success(), "a reply");
    link.expect(got.header.reads.empty(), "an empty Read list");
}

void long_call_in_pieces(const subject& on) {
    probe link{on.server};
    link.expect(link.ask_long({}, link.null_call(), {1, 2, 3, 7}).is_success(), "a reply");
}

void long_data(const subject& on) {
    probe link{on.server};
    const split_call call = on.data().store(link, some_data(20'001));
    on.data().expect_stored(link, link.ask_long({}, call.whole(), {4099}), call.data);
}

/// `pad` says how much of the pad the chunk holds.
void expect_stores(const subject& on, std::size_t size, const std::vector<std::uint32_t>& cuts, std::size_t pad = 0) {
    probe link{on.server};
    const split_call call = on.data().store(link, some_data(size));
    const auto reads = link.source(call.position(), call.data + blob(pad), cuts);
    if (call.data.size() < size && reads.size() < cuts.size()) {
        throw skipped{"it needs a wtmax of " + std::to_string(size)};
    }
    const answer got = link.ask({.reads = reads}, call.reduced());
    link.scribble(reads);  // A server that reads after it has replied gets this.
    link.expect(got.header.reads.empty(), "an empty Read list");
    on.data().expect_stored(link, got, call.data);
}

void one_read_chunk(const subject& on) {
    for (const std::size_t size : {4U, 4096U, service::max_bytes}) { expect_stores(on, size, {}); }
}

void odd_segments(const subject& on) { expect_stores(on, 9000, {1, 4097, 2, 333}); }
void sixteen_read_segments(const subject& on) { expect_stores(on, 16 * 1000, std::vector(15, 1000U)); }

void no_read_pad(const subject& on) {
    for (const std::size_t size : {1U, 5002U, 5003U}) { expect_stores(on, size, {}); }
}

void pad_inside(const subject& on) {
    for (const std::size_t pad : {1U, 2U, 3U}) { expect_stores(on, 5004 - pad, {}, pad); }
}

void pad_apart(const subject& on) {
    for (const std::uint32_t pad : {1U, 2U, 3U}) { expect_stores(on, 5004 - pad, {5004 - pad}, pad); }
}

void arguments_after(const subject& on) {
    probe link{on.server};
    for (const std::uint32_t size : {5U, 6U, 7U, 8U}) {
        const split_call call{on.ping().call(link, ping::echo.number) + words{11, size}, some_data(size), {22}};
        const answer got = link.ask({.reads = link.source(call.position(), call.data)}, call.reduced());
        link.expect(got.results() == words{11} + opaque(call.data) + words{22},
                    "an echo of the data and the words around it");
    }
}

void two_chunks(const subject& on) {
    probe link{on.server};
    const blob first = some_data(5);
    const blob second = some_data(10);
    const words start = on.ping().call(link, ping::pair.number);
    const words whole = words{1} + opaque(first) + words{2, 3} + opaque(second) + words{4};
    auto reads = link.source(4 * (start.size() + 2), first);
    reads.push_back(link.source(4 * (start.size() + 7), second).front());
    link.expect(link.ask({.reads = reads}, start + words{1, 5, 2, 3, 10, 4}).results() == whole,
                "an echo of both items");
}

void zero_and_other(const subject& on) {
    probe link{on.server};
    const split_call call = on.data().store(link, some_data(5001));
    on.data().expect_stored(
        link, link.ask_long({.reads = link.source(call.position(), call.data)}, call.reduced(), {10}), call.data);
}

void expect_refused(probe& link, const wire_header& header, const words& rpc) {
    link.send(header, rpc);
    link.expect(is_refusal(link.try_receive()), "ERR_CHUNK, GARBAGE_ARGS or a disconnect");
}

void bad_position(const subject& on) {
    for (const std::size_t position : {38U, 4000U}) {
        probe link{on.server};
        expect_refused(link, {.reads = link.source(position, some_data(8))}, link.null_call());
    }
}

void too_large(const subject& on) {
    probe link{on.server};
    auto reads = link.source(40, some_data(8), {4});
    for (auto& [position, segment] : reads) { segment.length = 0x80000004; }
    expect_refused(link, {.reads = reads}, link.null_call());
    probe{on.server}.expect_nothing_but_service();
}

void wrong_length(const subject& on) {
    probe link{on.server};
    const split_call call = on.data().store(link, some_data(5000));
    link.send({.reads = link.source(call.position(), some_data(call.data.size() * 4 / 5))}, call.reduced());
    const auto got = link.try_receive();
    link.expect(is_refusal(got) || on.data().is_bad_xdr(got->results()), "an error that says so, or a disconnect");
}

void argument_not_eligible(const subject& on) {
    probe link{on.server};
    const split_call call = on.data().not_eligible(link);
    expect_refused(link, {.reads = link.source(call.position(), call.data)}, call.reduced());
}

void link_text(const subject& on) {
    constexpr std::uint32_t lookup = 3;
    constexpr std::uint32_t readlink = 5;
    constexpr std::uint32_t symlink = 10;
    constexpr std::uint32_t size = 1001;
    const words place = opaque(on.nfs().folder) + opaque(std::as_bytes(std::span{std::string_view{link_name}}));
    const blob text(size, std::byte{'t'});
    probe link{on.server};
    const split_call call{on.data().call(link, symlink) + place + words{1, 0777, 0, 0, 0, 0, 0, size}, text};
    const answer made = link.ask({.reads = link.source(call.position(), text)}, call.reduced());
    link.expect(part(made.results(), 0, 1) == words{0}, "a SYMLINK that succeeds");

    const words found = link.ask({}, on.data().call(link, lookup) + place).results();
    link.expect(found.size() > 2 && found[0] == 0, "a LOOKUP that finds the link");
    const words handle = part(found, 1, 1 + (found[1] + 3) / 4);
    const answer got = link.ask({.writes = {link.sink({4096})}}, on.data().call(link, readlink) + handle);
    link.expect(got.header.writes.size() == 1 && link.contents(got.header.writes[0]) == text,
                "the link's text in the Write chunk");
}

}  // namespace

std::vector<check> read_checks() {
    return {
        {"long-call", must, "8166 3.5.3",
         "a call of any size may be in a position-zero chunk; its reply has no Read list", long_call},
        {"long-call-pieces", must, "8166 3.4.5", "that chunk may be cut at any byte", long_call_in_pieces},
        {"long-call-data", must, "8166 3.5.3", "that chunk may hold data with its pad", long_data},
        {"read-chunk", must, "8166 3.4.5", "a Read chunk is fetched whole before the reply", one_read_chunk},
        {"read-segments", must, "8166 3.4.5", "segments of odd lengths are joined with no pad", odd_segments},
        {"read-sixteen", must, "8267 6.4.2", "a Read chunk may have 16 segments", sixteen_read_segments},
        {"read-no-pad", must, "8166 3.4.5.2", "a Read chunk may leave out its pad", no_read_pad},
        {"read-pad-inside", must, "8166 3.4.5.2", "it may have the pad in its last segment", pad_inside},
        {"read-pad-apart", must, "8166 3.4.5.2", "it may have the pad as a segment of its own", pad_apart},
        {"read-tail", must, "8166 3.4.5", "arguments may follow a Read chunk", arguments_after},
        {"read-two", should, "8166 3.4.5", "a Position counts the earlier chunks and their pads", two_chunks},
        {"read-zero-and-other", must, "8267 6.4.2", "a position-zero chunk may come with another", zero_and_other},
        {"read-position", should, "8166 4.5.2", "a Position that is unaligned or past the end is refused",
         bad_position},
        {"read-too-large", should, "8166 8.1.4", "lengths that add up beyond 32 bits are refused", too_large},
        {"read-length", should, "8166 4.5.2", "a chunk that is shorter than its length word is refused", wrong_length},
        {"read-not-eligible", must, "8166 6.1", "a chunk with an item that is not eligible is refused",
         argument_not_eligible},
        {"nfs-link-text", must, "8267 4", "the text of SYMLINK and of READLINK may be in a chunk", link_text},
    };
}

}  // namespace conform
