#include "tests/fuzz/targets.hpp"

#include "rpcrdma/src/private_data.hpp"
#include "rpcrdma/src/reassembly.hpp"
#include "rpcrdma/src/reply_layout.hpp"
#include "rpcrdma/src/rpc_message.hpp"
#include "tests/fuzz/gss.hpp"
#include "tests/fuzz/whole_server.hpp"
#include "tools/gateway/binding.hpp"
#include "transport/net/proxy_header.hpp"
#include "transport/provider/iwarp/stream.hpp"
#include "transport/tcp/record_reader.hpp"

#include <rpcrdma/nfs3.hpp>
#include <rpcrdma/xdr/codec.hpp>

#include <cstring>

namespace rpcrdma::fuzz {
namespace {

using namespace detail;

/// Reads at most `step` bytes into `places`, as a socket would.
std::size_t read_into(std::span<iovec> places, input& bytes, std::size_t step) {
    std::size_t taken = 0;
    for (const iovec& place : places) {
        const std::size_t size = std::min({place.iov_len, bytes.size(), step - taken});
        std::copy_n(bytes.data(), size, static_cast<std::byte*>(place.iov_base));
        bytes = bytes.subspan(size);
        taken += size;
    }
    insist(taken > 0, "there was no room to read into");
    return taken;
}

bool transport_header(input bytes) {
    chunk_lists lists;
    const parsed_header header = parse_header(bytes, lists);
    if (header.fault != header_fault::none || header.fixed.type == message_type::error) { return false; }
    std::vector<std::byte> again(lists.header_bytes());
    write_header(again.data(), header.fixed, lists);
    insist(std::ranges::equal(again, bytes.first(header.size)), "the header does not write back the same");

    constexpr std::uint32_t limit = 1 << 20;
    std::vector<read_chunk> chunks;
    if (!plan_reads(header.fixed.type, lists.reads, bytes.size() - header.size, limit, chunks)) { return false; }
    std::uint64_t total = 0;
    const std::size_t stream_bytes =
        header.fixed.type == message_type::nomsg ? chunks.front().length : bytes.size() - header.size;
    for (const read_chunk& chunk : chunks) {
        total += chunk.length;
        insist(total <= limit && chunk.offset <= stream_bytes, "a Read chunk lies outside the message or its limit");
    }

    static const xdr::buffer reply =
        xdr::encode(std::array{xdr::eligible<std::string>(5, 'a'), xdr::eligible<std::string>(2001, 'b')}).value();
    reply_layout layout;
    if (layout.plan(reply, lists, 1024)) {
        insist(lists.header_bytes() + layout.payload().remaining() <= 1024, "the reply passes the threshold");
    }
    return true;
}

bool mpa_greeting(input bytes) {
    const auto needed =
        iwarp::startup_frame_needs(bytes.first(std::min<std::size_t>(bytes.size(), 20)), iwarp::side::initiator);
    if (!needed || bytes.size() < 20 + *needed) { return false; }
    const iwarp::startup_frame request = iwarp::parse_startup_frame(bytes.first(20 + *needed));
    const iwarp::startup_frame reply = iwarp::make_reply(request, false);
    insist(
        iwarp::startup_frame_needs(iwarp::encode_startup_frame(reply, iwarp::side::responder), iwarp::side::responder)
                .value() == 0,
        "our Reply is not one");
    insist(iwarp::agree(request, reply, iwarp::side::responder).read_depth <= iwarp::max_read_depth,
           "the Read depth is too large");
    return true;
}

/// STags are random, so "WWWW" and "RRRR" stand for the two that are open. "ZZZZ" is enough to make a frame large.
/// The result lasts until the next call.
input expand(input bytes, std::uint32_t writable, std::uint32_t readable) {
    constexpr std::size_t bulk_bytes = 16384;
    static std::vector<std::byte> room(6 * bulk_bytes);
    std::byte* next = room.data();
    while (!bytes.empty() && next + bulk_bytes <= room.data() + room.size()) {
        const std::size_t size = std::min<std::size_t>(4, bytes.size());
        const std::uint32_t word = size == 4 ? xdr::load<std::uint32_t>(bytes.data()) : 0;
        std::memcpy(next, bytes.data(), size);
        if (word == 0x57575757) { xdr::store(next, writable); }
        if (word == 0x52525252) { xdr::store(next, readable); }
        if (word == 0x5a5a5a5a) { std::memset(next, 0, bulk_bytes); }
        next += word == 0x5a5a5a5a ? bulk_bytes : size;
        bytes = bytes.subspan(size);
    }
    return {room.data(), next};
}

/// The first byte chooses CRCs and the size of reads.
bool ddp_stream(input bytes) {
    constexpr std::uint32_t sink_bytes = 50'000;
    constexpr std::size_t margin_bytes = 8;
    static const std::string readable_text(5000, 'r');
    static const std::array memory{xdr::bytes::allocate(100'000), xdr::bytes::copy_of(readable_text),
                                   xdr::bytes::allocate(sink_bytes), xdr::bytes::allocate(64)};
    const std::size_t choice = take_byte(bytes);
    iwarp::stag_table stags;
    scratch_blocks scratch;
    iwarp::stream stream{stags, {.crc = choice % 2 == 1}, 1448, scratch};
    const std::uint32_t writable = stags.add(cursor{memory[0]}, remote_access::write, 0)->rkey;
    const std::uint32_t readable = stags.add(cursor{memory[1]}, remote_access::read, 0)->rkey;
    stream.post(
        {.operation = opcode::read, .signaled = true, .sge_count = 1, .sges = {{{memory[2].data(), sink_bytes}}}});
    stream.post_receive({0, {memory[3].data(), 64}});

    iwarp::fault cause = iwarp::fault::none;
    for (input rest = expand(bytes, writable, readable);
         cause == iwarp::fault::none && (!rest.empty() || stream.in().holds_back());) {
        if (stream.in().holds_back()) {
            cause = stream.in().resume();
        } else {
            // Small reads teach nothing in the middle of a large payload, and would take nearly all the time there.
            const std::span<iovec> places = stream.in().prepare();
            const std::size_t in_place = places.size() > 1 ? places.front().iov_len : 0;
            const std::size_t step = std::max(1 + choice * choice * 3, in_place - std::min(in_place, margin_bytes));
            cause = stream.in().commit(read_into(places, rest, step));
        }
        std::array<completion, 4> done{};
        for (const completion& each : std::span{done}.first(stream.take_completions(done))) {
            insist(each.length <= 64, "a message passes its buffer");
            if (each.from == completion::queue::receive) { stream.post_receive({0, {memory[3].data(), 64}}); }
        }
        if (stream.wants_to_write()) { stream.out().on_written(stream.out().batch().front().iov_len); }
    }
    if (cause != iwarp::fault::none) { insist(stream.terminate_bytes(cause).size() >= 28, "there is no Terminate"); }
    insist(memory[1].text() == readable_text, "memory that may only be read has changed");
    return cause == iwarp::fault::none && stream.in().has_seen_frame();
}

bool record_marking(input bytes) {
    constexpr std::size_t limit = 100'000;
    static const xdr::pool memory;
    const std::size_t step = 1 + take_byte(bytes);
    tcp::record_reader reader{memory, memory, limit};
    std::size_t unclaimed = 0;
    bool found = false;
    while (!bytes.empty()) {
        const std::size_t size = read_into(reader.prepare(), bytes, step);
        reader.commit(size);
        unclaimed += size;
        for (auto record = reader.next(); !record || *record || reader.room_wanted() > 0; record = reader.next()) {
            if (!record) { return false; }
            if (!*record) {
                insist(reader.room_wanted() <= limit && unclaimed > 0, "room is wanted for bytes that cannot come");
                reader.make_room();
                continue;
            }
            insist((*record)->size() + 4 <= unclaimed && (*record)->size() <= limit,
                   "a record has bytes that never came");
            unclaimed -= (*record)->size() + 4;
            found = true;
        }
    }
    return found;
}

bool private_data_record(input bytes) {
    const private_data found = decode_private_data(bytes);
    insist(found.send_bytes >= 1024 && found.receive_bytes >= 1024, "a threshold is below the least");
    insist(decode_private_data(encode_private_data(found)) == found, "it does not write back the same");
    return found != private_data{};
}

bool rpc_message(input bytes) {
    xdr::message call{xdr::bytes::borrow(bytes)};
    call_header header;
    const bool is_call = take_call_header(call, header) == call_fault::none;
    if (const auto identity = decode_auth_sys(header.credential)) {
        insist(make_credential(*identity).has_value(), "AUTH_SYS passes its bounds");
    }
    xdr::message reply{xdr::bytes::borrow(bytes)};
    reply_header answer{.xid = header.xid};
    const bool is_reply = !take_reply_header(reply, answer);
    insist(!is_call || !is_reply, "it is both a call and a reply");
    return is_call || is_reply;
}

/// What decodes must encode, to the same size, and to bytes that decode and encode unchanged.
template <class T>
bool round_trip(input bytes) {
    const xdr::bytes stream = xdr::bytes::borrow(bytes);
    xdr::decoder in{stream};
    const T value = in.get<T>();
    if (in.finish()) { return false; }
    const xdr::bytes again = xdr::encode(value).value().flatten();
    insist(again.size() == in.offset() && xdr::encode(xdr::decode<T>(again).value()).value().flatten() == again,
           "it does not encode back");
    return true;
}

struct tree {
    std::unique_ptr<tree> left;
    xdr::bounded<std::vector<tree>, 3> others;
};

struct every_type {
    bool flag;
    std::optional<double> number;
    std::array<std::byte, 3> fixed;
    xdr::list<xdr::bounded<std::string, 9>> names;
    xdr::union_of<std::int32_t, xdr::arm<xdr::bytes, -1>, xdr::arm<std::vector<std::uint64_t>, 1, 2>> choice;
    tree nested;
};

template <class... Arguments>
bool any_of_types(input bytes) {
    const std::array<target, sizeof...(Arguments)> each{round_trip<Arguments>...};
    const std::size_t index = take_byte(bytes) % each.size();
    return each[index](bytes);
}

/// As results, and then as arguments with a Read chunk at the word that the first byte names.
bool compound(input bytes) {
    const std::size_t offset = xdr::word_bytes * (1 + take_byte(bytes));
    const xdr::bytes stream = xdr::bytes::copy_of(bytes);
    const gateway::binding rules = gateway::binding_of(nfs3::program, 4, 1, {});
    const auto marked = gateway::mark(stream, rules, 3);
    for (const auto& [position, length] : marked ? marked->items() : std::span<const xdr::buffer::item>{}) {
        insist(xdr::load<std::uint32_t>(stream.data() + position - xdr::word_bytes) == length,
               "an item is not after its length");
    }
    rpcrdma::ulb::fit_session({.stream = stream}, {1 << 20, 996, 996});
    if (offset > stream.size()) { return marked.has_value(); }
    const xdr::placed_item chunk{xdr::bytes::copy_of("chunk"), xdr::placed_item::route::read_chunk,
                                 static_cast<std::uint32_t>(offset)};
    const auto whole = gateway::restore({stream, {chunk}}, rules);
    insist(!whole || whole->size() == stream.size() + 8, "a chunk was not put back with its pad");
    return marked || whole;
}

bool proxy_greeting(input bytes) {
    const auto client = detail::proxy_header::decode(bytes);
    if (!client || client->size() == 0) { return client.has_value(); }
    const auto again = detail::proxy_header::decode(detail::proxy_header::encode(*client, *client));
    insist(again && again->as(transport::tcp) == client->as(transport::tcp), "it does not write as it reads");
    return true;
}

bool url(input bytes) {
    const auto parsed = parse_address({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    if (parsed) { insist(parse_address(to_string(*parsed)).value() == *parsed, "it does not print as it reads"); }
    return parsed.has_value();
}

}  // namespace

const std::map<std::string_view, target>& targets() {
    using namespace nfs3;
    static const std::map<std::string_view, target> all{
        {"header", transport_header},
        {"mpa", mpa_greeting},
        {"ddp", ddp_stream},
        {"records", record_marking},
        {"private", private_data_record},
        {"rpc", rpc_message},
        {"gss", gss_message},
        {"codec", round_trip<every_type>},
        {"nfs", any_of_types<setattr_args, place, range_args, write_args, create_args, mkdir_args, symlink_args,
                             mknod_args, rename_args, link_args, readdirplus_args, listing<entry_plus>>},
        {"compound", compound},
        {"proxy", proxy_greeting},
        {"address", url},
        {"iwarp-server", [](input bytes) { return whole_server(transport::iwarp, bytes); }},
        {"tcp-server", [](input bytes) { return whole_server(transport::tcp, bytes); }}};
    return all;
}

}  // namespace rpcrdma::fuzz
