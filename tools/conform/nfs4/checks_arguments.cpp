/// Read chunks in a COMPOUND, where more follows them (RFC 8267, sections 6.1 and 6.4).

#include "checks.hpp"

namespace conform::nfs4 {
namespace {

using enum strength;

/// The file is emptied first, so its size shows whether anything but the data was taken for data.
void after_write(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    for (const std::uint32_t size : item_sizes) {
        nfs.run_on(prepared.written, truncate()).after(op::setattr);
        const blob data = some_data(within(size, prepared.max_write_bytes));
        const compound call = nfs.make({putfh(prepared.written), write(0, data), getattr({size_attribute})});
        results got{link, call.ask_reduced(link)};
        const std::uint32_t count = got.after(op::putfh).take_write(data.size());
        expect_size_last(got, count);
        expect_written(link, read_back(link, nfs, prepared, count), slice(data, 0, count));
    }
}

void write_then_read(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    const blob data = some_data(within(5001, prepared.max_write_bytes));
    const wire_chunk room = link.sink({3000, 3000});
    const answer reply = nfs.make({putfh(prepared.written), write(0, data), putfh(prepared.read), read(7, 5002)})
                             .ask_reduced(link, {.writes = {room}}, {4097});
    results got{link, reply};
    const std::uint32_t count = got.after(op::putfh).take_write(data.size());
    expect_read(got.after(op::putfh), prepared, 7, 5002, echoes_of(link, reply, {room})[0]);
    got.expect_end();
    expect_written(link, read_back(link, nfs, prepared, count), slice(data, 0, count));
}

void two_writes(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    // Only the second round has a pad between the chunks.
    for (const std::uint32_t first_size : {100U, 101U}) {
        const blob first = some_data(first_size);
        const blob second = some_data(202);
        nfs.make({putfh(prepared.written), write(0, first), write(first_size, second)}).send_reduced(link);
        results got{link, receive_unless_refused(link, "the server refuses that list of Read chunks, as it may")};
        const std::uint32_t first_count = got.after(op::putfh).take_write(first.size());
        const std::uint32_t second_count = got.take_write(second.size());
        got.expect_end();
        const blob found = read_back(link, nfs, prepared, first_size + second_count);
        expect_written(link, slice(found, 0, first_count) + slice(found, first_size, second_count),
                       slice(first, 0, first_count) + slice(second, 0, second_count));
    }
}

void failure_before_write(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    nfs.run_on(prepared.written, truncate()).after(op::setattr);
    const blob data = some_data(within(5001, prepared.max_write_bytes));
    const compound call =
        nfs.make({putfh(prepared.folder), lookup(missing_name), putfh(prepared.written), write(0, data)});
    results got{link, call.ask_reduced(link)};
    link.expect(got.after(op::putfh).take_status(op::lookup) == status::noent, "NFS4ERR_NOENT from LOOKUP");
    got.expect_end();
    results later = nfs.run_on(prepared.written, getattr({size_attribute}));
    expect_size_last(later, 0);
}

/// The name and the attributes come after the text, inside the operation.
void created_link_text(const subject& on) {
    const files& prepared = on.nfs4();
    probe link{on.server};
    client nfs{link, prepared.caller};
    const blob sent = some_link_text(501);
    results made{link, nfs.make({putfh(prepared.folder), create_link(chunked_link_name, sent)}).ask_reduced(link)};
    made.after(op::putfh).take_create();
    results got = nfs.run({putfh(prepared.folder), lookup(chunked_link_name), {op::readlink}});
    expect_written(link, got.after(op::putfh).after(op::lookup).after(op::readlink).take_opaque(), sent);
}

}  // namespace

std::vector<check> argument_checks() {
    return {
        {"nfs4-write-tail", must, "8267 6.4.2", "operations may follow a WRITE whose data, of any size, is in a chunk",
         after_write},
        {"nfs4-write-read", must, "8267 6.4.2", "one COMPOUND may have a Read chunk and a Write chunk",
         write_then_read},
        {"nfs4-write-two", must, "8267 6.4.1", "two WRITEs in two chunks are stored, or else refused", two_writes},
        {"nfs4-write-unreached", must, "8166 3.4.5", "a chunk after an operation that fails is not stored",
         failure_before_write},
        {"nfs4-create-link", must, "8267 6.1", "the text of a link in CREATE may be in a chunk", created_link_text},
    };
}

}  // namespace conform::nfs4
