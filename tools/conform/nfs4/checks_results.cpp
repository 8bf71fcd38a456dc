/// Write chunks in a COMPOUND, and which result takes which (RFC 8267, section 6.4.1).

#include "checks.hpp"
#include "tools/conform/echo.hpp"

namespace conform::nfs4 {
namespace {

using enum strength;

/// The sizes of a chunk's segments.
using chunk_shape = std::vector<std::uint32_t>;

/// Sends a READ for each count and then a GETATTR, with a Write chunk for each shape.
void expect_paired(const subject& on, const std::vector<std::uint32_t>& counts, const std::vector<chunk_shape>& shapes,
                   bool offers_reply_chunk = false) {
    const files& prepared = on.nfs4();
    const auto offset_of = [](std::size_t index) { return static_cast<std::uint32_t>(5001 * index); };
    probe link{on.server};
    client nfs{link, prepared.caller};
    operations all{putfh(prepared.read)};
    for (std::size_t index = 0; index < counts.size(); ++index) {
        all.push_back(read(offset_of(index), counts[index]));
    }
    all.push_back(getattr({size_attribute}));
    wire_header chunks;
    for (const chunk_shape& each : shapes) { chunks.writes.push_back(link.sink(each)); }
    if (offers_reply_chunk) { chunks.reply = link.sink({8192}); }

    link.send(chunks, nfs.make(all).whole());
    const answer reply = shapes.size() > 1
                             ? receive_unless_refused(link, "the server refuses that list of Write chunks, as it may")
                             : link.receive();
    results got{link, reply};
    got.after(op::putfh);
    const std::vector<echoed_chunk> rooms = echoes_of(link, reply, chunks.writes);
    for (std::size_t index = 0; index < counts.size(); ++index) {
        expect_read(got, prepared, offset_of(index), counts[index],
                    index < rooms.size() ? rooms[index] : echoed_chunk{});
    }
    expect_size_last(got, prepared.data.size());
    for (std::size_t index = counts.size(); index < rooms.size(); ++index) {
        link.expect(rooms[index].echo == filled(rooms[index].offered, 0),
                    "lengths of 0 in a chunk that no READ is for");
    }
}

void after_read(const subject& on) {
    for (const std::uint32_t size : item_sizes) { expect_paired(on, {size}, {{std::max(size, 1U)}}); }
}

void no_chunks(const subject& on) { expect_paired(on, {101, 102, 103}, {}); }

/// After a READ of this size, or up to 3 less, the data of the next starts 4 KiB after its own. Linux 6.12 gives the
/// right data for a later READ only then, on any transport. no_chunks() reports that, and the checks below can still
/// tell how a server pairs.
constexpr std::uint32_t leading_bytes = 4080;

void fewer_chunks(const subject& on) { expect_paired(on, {leading_bytes - 1, 102}, {{leading_bytes}}); }

void as_many_chunks(const subject& on) {
    expect_paired(on, {leading_bytes - 3, leading_bytes - 2, 4099}, {{leading_bytes - 3}, {4096}, {4000, 4000}});
}

void more_chunks(const subject& on) { expect_paired(on, {leading_bytes, 102}, {{leading_bytes}, {102}, {100, 200}}); }

void empty_chunk(const subject& on) { expect_paired(on, {leading_bytes - 1, 102}, {{}}, /*offers_reply_chunk=*/true); }

void empty_chunk_between(const subject& on) {
    expect_paired(on, {leading_bytes - 1, leading_bytes - 2, 103}, {{leading_bytes}, {}, {103}},
                  /*offers_reply_chunk=*/true);
}

void no_data_first(const subject& on) { expect_paired(on, {0, 102}, {{4096}}); }

void failure_before_read(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    const wire_chunk room = link.sink({100, 200});
    const answer reply =
        link.ask({.writes = {room}}, nfs.make({putfh(prepared.folder), lookup(missing_name), read(0, 300)}).whole());
    results got{link, reply};
    link.expect(got.after(op::putfh).take_status(op::lookup) == status::noent, "NFS4ERR_NOENT from LOOKUP");
    got.expect_end();
    expect_echo(link, reply, {filled(room, 0)});
}

void failed_read(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    const wire_chunk room = link.sink({100, 200});
    const answer reply = link.ask({.writes = {room}}, nfs.make({putfh(prepared.folder), read(0, 300)}).whole());
    results got{link, reply};
    link.expect(got.after(op::putfh).take_status(op::read) != status::ok, "an error from a READ of a folder");
    expect_item(got, {}, echoes_of(link, reply, {room})[0]);
    got.expect_end();
}

void failure_after_read(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    const wire_chunk room = link.sink({301});
    const answer reply =
        link.ask({.writes = {room}},
                 nfs.make({putfh(prepared.read), read(0, 301), putfh(prepared.folder), lookup(missing_name)}).whole());
    results got{link, reply};
    expect_read(got.after(op::putfh), prepared, 0, 301, echoes_of(link, reply, {room})[0]);
    link.expect(got.after(op::putfh).take_status(op::lookup) == status::noent, "NFS4ERR_NOENT from LOOKUP");
    got.expect_end();
}

/// READLINK takes the chunk as a READ would, so the READ after it has none.
void link_text(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    const wire_chunk room = link.sink({4096});
    const answer reply =
        link.ask({.writes = {room}},
                 nfs.make({putfh(prepared.link), {op::readlink}, putfh(prepared.read), read(0, 101)}).whole());
    results got{link, reply};
    got.after(op::putfh).after(op::readlink);
    const std::uint32_t length = got.take_word();
    expect_item(got, prepared.link_text, echoes_of(link, reply, {room})[0]);
    link.expect(length == prepared.link_text.size(), "the length of the link's text inline");
    expect_read(got.after(op::putfh), prepared, 0, 101);
    got.expect_end();
}

}  // namespace

std::vector<check> result_checks() {
    return {
        {"nfs4-read-tail", must, "8267 6.4.1", "results may follow a READ whose data, of any size, is in a chunk",
         after_read},
        {"nfs4-read-several", must, "8267 6.4.1", "with no Write chunk, several READs have their data inline",
         no_chunks},
        {"nfs4-read-fewer", must, "8267 6.4.1", "READs beyond the last Write chunk have their data inline",
         fewer_chunks},
        {"nfs4-read-each", must, "8267 6.4.1", "READs take the Write chunks in order", as_many_chunks},
        {"nfs4-read-more", must, "8166 4.3.2.2", "a chunk beyond the last READ is echoed unused", more_chunks},
        {"nfs4-read-empty", must, "8267 6.4.1", "a READ whose chunk has no segment has its data inline", empty_chunk},
        {"nfs4-read-between", must, "8267 6.4.3", "the READ after such a one takes the next chunk",
         empty_chunk_between},
        {"nfs4-read-nothing", must, "8267 6.4.1", "a READ with no data still uses up its chunk", no_data_first},
        {"nfs4-read-unreached", must, "8166 4.3.2.2", "the chunk of a READ after a failed operation is echoed unused",
         failure_before_read},
        {"nfs4-read-failed", must, "8267 6.4.1", "the chunk of a READ that fails has no data", failed_read},
        {"nfs4-read-then-error", must, "8267 6.4.1", "a READ uses its chunk also if a later operation fails",
         failure_after_read},
        {"nfs4-link-text", must, "8267 6.1", "the text of READLINK takes a Write chunk", link_text},
    };
}

}  // namespace conform::nfs4
