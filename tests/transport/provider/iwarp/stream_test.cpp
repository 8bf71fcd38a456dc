#include "rpcrdma/src/fast_path.hpp"
#include "tests/support/catch.hpp"
#include "tests/transport/provider/iwarp/mock_frames.hpp"
#include "transport/provider/iwarp/stream.hpp"

#include <algorithm>
#include <deque>
#include <random>
#include <set>

namespace rpcrdma::test {
namespace {

using namespace detail;
using iwarp::fault;

/// One end of a stream, with the test as its socket.
/// Runs its test with the fast paths, and again without.
struct both_ways {
    both_ways() { use_fast_paths = GENERATE(true, false); }
    both_ways(const both_ways&) = delete;
    both_ways& operator=(const both_ways&) = delete;
    ~both_ways() { use_fast_paths = true; }
};

struct wire_end {
    explicit wire_end(const iwarp::negotiated& agreed = {}, std::uint32_t segment_bytes = 65483)
        : stream{stags, agreed, segment_bytes, scratch} {}

    /// `cut` says how many bytes each read may take at most.
    fault feed(std::span<const std::byte> input, const std::function<std::size_t()>& cut = [] { return SIZE_MAX; }) {
        while (!input.empty() && !stream.in().holds_back()) {
            const std::size_t most = std::min(cut(), input.size());
            std::size_t taken = 0;
            for (const iovec& place : stream.in().prepare()) {
                const std::size_t size = std::min(place.iov_len, most - taken);
                std::copy_n(input.data() + taken, size, static_cast<std::byte*>(place.iov_base));
                taken += size;
            }
            input = input.subspan(taken);
            ++reads;
            if (const fault cause = stream.in().commit(taken); cause != fault::none) { return cause; }
        }
        return fault::none;
    }
    /// Takes up to `most` bytes, at most `step` for each write.
    blob drain(std::size_t most = SIZE_MAX, std::size_t step = SIZE_MAX) {
        blob output;
        for (; stream.wants_to_write() && output.size() < most; ++writes) {
            const std::size_t had = output.size();
            for (const iovec& piece : stream.out().batch()) {
                const auto* data = static_cast<const std::byte*>(piece.iov_base);
                output.insert(output.end(), data,
                              data + std::min({piece.iov_len, most - output.size(), step - (output.size() - had)}));
            }
            stream.out().on_written(output.size() - had);
        }
        return output;
    }

    blob& keep(blob memory) { return kept.emplace_back(std::move(memory)); }
    static sge piece(blob& memory) { return {memory.data(), static_cast<std::uint32_t>(memory.size()), 0}; }
    void post(opcode operation, blob& memory, std::uint32_t key = 0, std::uint64_t offset = 0) {
        stream.post({.wr_id = next_wr_id++,
                     .operation = operation,
                     .signaled = true,
                     .sge_count = static_cast<std::uint8_t>(memory.empty() ? 0 : 1),
                     .rkey = key,
                     .remote_offset = offset,
                     .sges = {piece(memory)}});
    }
    void send(blob payload) { post(opcode::send, keep(std::move(payload))); }
    void post_receives(int count, std::size_t size = 64) {
        while (count-- > 0) {
            stream.post_receive({static_cast<std::uint32_t>(kept.size()), piece(kept.emplace_back(size))});
        }
    }
    remote_mr register_remote(blob& memory, remote_access access) {
        const xdr::bytes lent = xdr::bytes::borrow(memory);
        return stags.add(cursor{lent}, access, 7).value();
    }
    std::vector<completion> completions() {
        std::vector<completion> all(1000);
        all.resize(stream.take_completions(all));
        return all;
    }
    std::vector<blob> messages() {
        std::vector<blob> all;
        for (const completion& done : completions()) {
            if (done.from == completion::queue::receive) {
                all.emplace_back(kept[done.id].begin(), kept[done.id].begin() + done.length);
            }
        }
        return all;
    }

    iwarp::stag_table stags;
    scratch_blocks scratch;
    iwarp::stream stream;
    std::deque<blob> kept;
    std::uint64_t next_wr_id = 0;
    int reads = 0;
    int writes = 0;
};

const blob hello = from_hex("68656c6c6f");

TEST_CASE_METHOD(both_ways, "frames with a CRC match known vectors", "[rfc5044-4.4]") {
    CHECK(plain_crc32c(from_hex("313233343536373839")) == 0xe3069283);
    wire_end zeros{{.crc = true}};
    zeros.send(blob(24));
    CHECK(zeros.drain() == from_hex("002a4143 00000000 00000000 00000001 00000000") + blob(24) + from_hex("b7243ec3"));
    wire_end padded{{.crc = true}};
    padded.send(hello);
    CHECK(to_hex(padded.drain()) == "00174143 00000000 00000000 00000001 00000000 68656c6c 6f000000 b990b10c");
    CHECK(to_hex(wire_end{{.crc = true, .ready = iwarp::operation::write}}.drain()) ==
          "000ec140 00000001 00000000 00000000 ebd34c5f");
}

TEST_CASE_METHOD(both_ways, "each operation has its header and each queue its own sequence",
                 "[rfc5040-4][rfc5041-4.3]") {
    wire_end end;
    end.send(hello);
    end.post(opcode::read, end.keep(blob(9)), 0xabc, 0x1122334455667788);
    end.post(opcode::write, end.keep(hello), 0xdef, 0x8877665544332211);
    end.post(opcode::send_with_invalidate, end.keep({}), 0x123);
    const auto frames = frames_of(end.drain());
    REQUIRE(frames.size() == 4);
    CHECK(frames[0] == send_frame(1, hello));
    const words sink = part(to_words(frames[1]), 5, 3);
    CHECK(frames[1] == fpdu(op_read_request, {0, 1, 1, 0}, to_bytes(sink + words{9, 0xabc, 0x11223344, 0x55667788})));
    CHECK(frames[2] == tagged_frame(op_write, 0xdef, 0x8877665544332211, hello));
    CHECK(frames[3] == fpdu(op_send_invalidate, {0x123, 0, 2, 0}, {}));
    CHECK(end.writes == 1);
}

TEST_CASE("a large message goes in frames of legal size with offsets that count up", "[rfc5044-4.5][rfc5041-5.2]") {
    const auto [crc, segment_bytes, frame_bytes] = GENERATE(table<bool, std::uint32_t, std::size_t>(
        {{false, 1448, 64772}, {true, 1448, 1448}, {true, 1447, 1444}, {true, 65483, 64772}, {true, 88, 136}}));
    const bool tagged = GENERATE(false, true);
    wire_end end{{.crc = crc}, segment_bytes};
    blob& data = end.keep(pattern(140'001));
    end.post(tagged ? opcode::write : opcode::send, data, 5, 1000);

    blob expected;
    for (std::size_t done = 0; done < data.size();) {
        const auto payload =
            std::span{data}.subspan(done, std::min(frame_bytes - (tagged ? 20 : 24), data.size() - done));
        const std::uint32_t more = done + payload.size() < data.size() ? last_bit : 0;
        const blob frame = tagged ? tagged_frame(op_write ^ more, 5, 1000 + done, payload, crc)
                                  : fpdu(op_send ^ more, {0, 0, 1, static_cast<std::uint32_t>(done)}, payload, crc);
        expected.insert(expected.end(), frame.begin(), frame.end());
        done += payload.size();
    }
    CHECK(same(end.drain(SIZE_MAX, 7001), expected));
}

TEST_CASE("many frames share a system call in both directions", "[batching]") {
    wire_end from;
    wire_end to;
    blob& sink = to.keep(blob(1 << 20));
    const remote_mr open = to.register_remote(sink, remote_access::write);
    to.post_receives(101, 100);
    from.post(opcode::write, from.keep(pattern(1 << 20)), open.rkey, open.offset);
    for (int index = 0; index < 101; ++index) { from.send(pattern(100)); }

    REQUIRE(to.feed(from.drain()) == fault::none);
    CHECK(same(sink, pattern(1 << 20)));
    CHECK(to.messages().size() == 101);
    CHECK(from.writes == 1);
    CHECK(to.reads <= 5);
}

TEST_CASE_METHOD(both_ways, "a stream may be cut at every byte and may alternate tagged and untagged segments",
                 "[rfc5044-4.1][rfc5041-5.3]") {
    const bool crc = GENERATE(false, true);
    const std::size_t step = GENERATE(1U, 2U, 3U, 7U, 19U, 1000U);
    wire_end end{{.crc = crc}};
    end.post_receives(4);
    blob& sink = end.keep(blob(10));
    const remote_mr open = end.register_remote(sink, remote_access::write);
    const blob input =
        fpdu(op_send ^ last_bit, {0, 0, 1, 0}, hello, crc) +
        tagged_frame(op_write ^ last_bit, open.rkey, open.offset, hello, crc) +
        fpdu(op_send, {0, 0, 1, 5}, hello, crc) + tagged_frame(op_write, open.rkey, open.offset + 5, hello, crc) +
        tagged_frame(op_write, 0xbad, ~0ULL, {}, crc) + send_frame(2, {}, crc) +
        fpdu(0x4145 | 0x3c30, {0xbad, 0, 3, 0}, hello, crc) + fpdu(0x4146, {open.rkey, 0, 4, 0}, hello, crc);

    REQUIRE(end.feed(input, [&] { return step; }) == fault::none);
    CHECK(end.messages() == std::vector{hello + hello, blob{}, hello, hello});
    CHECK(sink == hello + hello);
    CHECK(end.stags.find_open(open.rkey) == nullptr);
    CHECK(end.stream.in().between_frames());
}

TEST_CASE("pad and CRC may hold anything while CRCs are off and a wrong CRC delivers nothing",
          "[rfc5044-4.1][rfc5044-4.4]") {
    const bool crc = GENERATE(false, true);
    for (std::size_t spoilt = 20; spoilt < 32; ++spoilt) {
        wire_end end{{.crc = crc}};
        end.post_receives(1);
        blob frame = send_frame(1, hello, true);
        frame[spoilt] ^= std::byte{1};
        CHECK(end.feed(frame) == (crc ? fault::bad_crc : fault::none));
        CHECK(end.messages().size() == (crc ? 0 : 1));
    }
}

/// Writes of any frame size, in any order and with Sends between them, and what they should leave in two buffers.
struct random_traffic {
    random_traffic(std::uint32_t seed, const std::array<remote_mr, 2>& open, bool crc) : random{seed} {
        for (std::uint32_t message = 0; message < 5; ++message) {
            const std::size_t which = below(2);
            const std::size_t start = below(3) == 0 ? below(size) : ends[which] % size;
            const blob data = pattern(1 + below(size - start), seed + message);
            std::ranges::copy(data, &expected[which][start]);
            ends[which] = start + data.size();
            write(open[which], start, data, crc);
        }
    }
    std::size_t below(std::size_t limit) { return random() % limit; }
    void write(const remote_mr& open, std::size_t start, std::span<const std::byte> data, bool crc) {
        std::size_t frame_bytes = std::array<std::size_t, 5>{1428, 16384, 20001, 64752, 65521}[below(5)];
        while (!data.empty()) {
            if (below(8) == 0) { frame_bytes = std::min<std::size_t>(frame_bytes - 5 + below(10), 65521); }
            const auto payload = data.first(std::min(frame_bytes, data.size()));
            data = data.subspan(payload.size());
            add(tagged_frame(op_write ^ (data.empty() ? 0 : last_bit), open.rkey, open.offset + start, payload, crc));
            start += payload.size();
            if (data.empty() || below(10) == 0) {
                sends.push_back(pattern(below(64)));
                add(send_frame(static_cast<std::uint32_t>(sends.size()), sends.back(), crc));
            }
        }
    }
    void add(const blob& frame) { input.insert(input.end(), frame.begin(), frame.end()); }

    static constexpr std::size_t size = 400'000;
    std::mt19937 random;
    std::array<blob, 2> expected{blob(size), blob(size)};
    std::array<std::size_t, 2> ends{};
    std::vector<blob> sends;
    blob input;
};

TEST_CASE_METHOD(both_ways, "a wrong guess at the next frames loses no byte and leaves none behind",
                 "[property][rfc5041-5.3]") {
    for (std::uint32_t seed = 0; seed < 120; ++seed) {
        CAPTURE(seed);
        const bool crc = seed % 8 == 0;
        wire_end end{{.crc = crc}};
        end.post_receives(900);
        blob& first = end.keep(blob(random_traffic::size));
        blob& second = end.keep(blob(random_traffic::size));
        random_traffic traffic{
            seed,
            {end.register_remote(first, remote_access::write), end.register_remote(second, remote_access::write)},
            crc};

        REQUIRE(end.feed(traffic.input, [&] { return 1 + traffic.below(traffic.below(4) == 0 ? 40 : 600'000); }) ==
                fault::none);
        REQUIRE(same(first, traffic.expected[0]));
        REQUIRE(same(second, traffic.expected[1]));
        REQUIRE(end.messages() == traffic.sends);
    }
}

TEST_CASE("Reads are served in order from memory in any number of pieces", "[rfc5040-5.2][rfc5040-5.5]") {
    wire_end reader;
    wire_end source;
    const blob whole = pattern(100'000);
    std::vector<xdr::bytes> pieces;
    for (std::size_t done = 0; done < whole.size(); done += 250) {
        pieces.push_back(xdr::bytes::copy_of(std::span{whole}.subspan(done, 250)));
    }
    const remote_mr open = source.stags.add(cursor{pieces, 0, 100'000}, remote_access::read, 7).value();
    CHECK(open.offset >> 32U == 7);

    blob& most = reader.keep(blob(99'001));
    blob& one = reader.keep(blob(1));
    reader.send(hello);
    reader.post(opcode::read, most, open.rkey, open.offset + 3);
    reader.post(opcode::read, one, open.rkey, open.offset + 99'999);
    reader.send(hello);
    source.post_receives(2);
    REQUIRE(source.feed(reader.drain()) == fault::none);
    // The last Send has left, but does not complete before the Reads.
    CHECK(reader.completions().back().id == 0);
    CHECK(source.stream.uses(*source.stags.find(open.rkey)));

    REQUIRE(reader.feed(source.drain()) == fault::none);
    CHECK(same(most, std::span{whole}.subspan(3, 99'001)));
    CHECK(one[0] == whole.back());
    CHECK(reader.completions().back().id == 3);
    CHECK_FALSE(source.stream.uses(*source.stags.find(open.rkey)));
}

TEST_CASE("an empty Read is answered whatever its source", "[rfc5040-5.2.1]") {
    wire_end end;
    REQUIRE(end.feed(read_request_frame(1, 0, 0xbad, ~0ULL)) == fault::none);
    CHECK(end.drain() == tagged_frame(op_read_response, 0x77, 0x1000, {}));
}

TEST_CASE("a Read Response must match its Request and no Write reaches the sink", "[rfc5040-5.2.2]") {
    const auto outcome = [](std::uint32_t control, std::uint32_t stag_error, std::uint64_t offset_error,
                            std::size_t size) {
        wire_end end;
        blob& sink = end.keep(blob(8));
        end.post(opcode::read, sink, 1, 2);
        const words named = part(to_words(end.drain()), 5, 3);
        const fault cause = end.feed(tagged_frame(
            control, named[0] + stag_error, (std::uint64_t{named[1]} << 32U | named[2]) + offset_error, pattern(size)));
        CHECK(sink == (cause == fault::none ? pattern(8) : blob(8)));
        return cause;
    };
    CHECK(outcome(op_read_response, 0, 0, 8) == fault::none);
    CHECK(outcome(op_read_response, 1, 0, 8) == fault::bad_stag);
    CHECK(outcome(op_read_response, 0, 1, 7) == fault::out_of_bounds);
    CHECK(outcome(op_read_response, 0, 0, 9) == fault::out_of_bounds);
    CHECK(outcome(op_read_response, 0, 0, 7) == fault::out_of_bounds);
    CHECK(outcome(op_write, 0, 0, 8) == fault::bad_stag);
}

TEST_CASE("a bad frame stores nothing and is quoted in a Terminate with its cause",
          "[rfc5040-4.8][rfc5040-7.2][rfc5041-7.1]") {
    wire_end end;
    end.post_receives(1, 4);
    blob& memory = end.keep(blob(8));
    const remote_mr sink = end.register_remote(memory, remote_access::write);
    const remote_mr source = end.register_remote(memory, remote_access::read);
    const blob four = pattern(4);
    const std::vector<std::pair<blob, std::uint32_t>> cases{
        {tagged_frame(op_write, sink.rkey ^ 0x10000, sink.offset, four), 0x1100c000},
        {tagged_frame(op_write, 0, 0, four), 0x1100c000},
        {tagged_frame(op_write, sink.rkey, sink.offset + 5, four), 0x1101c000},
        {tagged_frame(op_write, sink.rkey, sink.offset - 1, four), 0x1101c000},
        {tagged_frame(op_write, sink.rkey, ~0ULL, four), 0x1103c000},
        {tagged_frame(op_write, source.rkey, source.offset, four), 0x0102c000},
        {tagged_frame(0xc240, sink.rkey, sink.offset, four), 0x1104c000},
        {tagged_frame(0xc143, sink.rkey, sink.offset, four), 0x0206c000},
        {tagged_frame(op_read_response, sink.rkey, sink.offset, four), 0x0206c000},
        {fpdu(0x4043, {0, 0, 1, 0}, four), 0x1206c000},
        {fpdu(0x4183, {0, 0, 1, 0}, four), 0x0205c000},
        {fpdu(0x4148, {0, 0, 1, 0}, four), 0x0206c000},
        {fpdu(op_send, {0, 3, 1, 0}, four), 0x1201c000},
        {fpdu(op_send, {0, 0, 2, 0}, four), 0x1203c000},
        {fpdu(op_send, {0, 0, 1, 4}, four), 0x1204c000},
        {fpdu(op_send, {0, 0, 1, 0}, hello), 0x1205c000},
        {fpdu(op_send, {0, 0, 1}, {}), 0x02ffc000},
        {fpdu(op_send_invalidate, {0xbad, 0, 1, 0}, four), 0x0109c000},
        {fpdu(op_read_request, {0, 1, 1, 0}, pattern(32)), 0x02ffc000},
        {read_request_frame(2, 4, source.rkey, source.offset), 0x1203c000},
        {read_request_frame(1, 4, source.rkey ^ 0x10000, source.offset), 0x0100e000},
        {read_request_frame(1, 9, source.rkey, source.offset), 0x0101e000},
        {read_request_frame(1, 4, sink.rkey, sink.offset), 0x0102e000},
        {read_request_frame(1, 4, source.rkey, ~0ULL), 0x0104e000}};
    const std::size_t index = GENERATE(range(0U, 24U));
    REQUIRE(cases.size() == 24);
    const auto& [frame, control] = cases[index];

    const fault cause = end.feed(frame);
    const bool tagged = (frame[2] & std::byte{0x80}) != std::byte{0};
    const std::size_t quoted_words = (tagged ? 4 : 5) + ((control & 0x2000U) != 0 ? 7 : 0);
    CHECK(to_hex(end.stream.terminate_bytes(cause)) ==
          to_hex(fpdu(op_terminate, {0, 2, 1, 0}, to_bytes(words{control} + part(to_words(frame), 0, quoted_words)))));
    CHECK(memory == blob(8));
    CHECK(end.messages().empty());
}

TEST_CASE("a Terminate comes after the frame that was leaving", "[rfc5040-5.4]") {
    wire_end end{{.crc = true}};
    blob& data = end.keep(pattern(100'000));
    end.post(opcode::write, data, 5, 0);
    const std::size_t left = GENERATE(1U, 30'000U, 64'772U);
    const blob start = end.drain(left);
    CHECK(same(start + end.stream.terminate_bytes(fault::bad_crc),
               tagged_frame(op_write ^ last_bit, 5, 0, std::span{data}.first(64752), true) +
                   fpdu(op_terminate, {0, 2, 1, 0}, to_bytes({0x20020000}), true)));
}

TEST_CASE_METHOD(both_ways, "a Send waits for a Receive only while earlier ones have not been handed over",
                 "[rfc5041-7.1]") {
    wire_end end;
    end.post_receives(1);
    REQUIRE(end.feed(send_frame(1, hello) + send_frame(2, {}) + send_frame(3, hello)) == fault::none);
    CHECK(end.messages() == std::vector<blob>{hello});
    end.post_receives(1);
    REQUIRE(end.stream.in().resume() == fault::none);
    CHECK(end.messages() == std::vector<blob>(1));
    CHECK(end.stream.in().resume() == fault::no_receive);
}

TEST_CASE("more Reads than were agreed end the stream", "[rfc6581-9.1]") {
    wire_end end;
    for (std::uint32_t sequence = 1; sequence <= 128; ++sequence) {
        REQUIRE(end.feed(read_request_frame(sequence, 0, 0, 0)) == fault::none);
    }
    CHECK(end.feed(read_request_frame(129, 0, 0, 0)) == fault::too_many_reads);
}

TEST_CASE("an STag that was invalidated is refused at once", "[rfc5040-5.3][rfc5040-5.5]") {
    wire_end end;
    end.post_receives(2);
    blob& memory = end.keep(blob(5));
    const remote_mr sink = end.register_remote(memory, remote_access::write);
    const remote_mr source = end.register_remote(memory, remote_access::read);
    REQUIRE(end.feed(fpdu(op_send_invalidate, {sink.rkey, 0, 1, 0}, {})) == fault::none);
    CHECK(end.completions().at(0).invalidated == sink.rkey);

    SECTION("for a Write") {
        CHECK(end.feed(tagged_frame(op_write, sink.rkey, sink.offset, hello)) == fault::bad_stag);
    }
    SECTION("for another invalidation") {
        CHECK(end.feed(fpdu(op_send_invalidate, {sink.rkey, 0, 2, 0}, {})) == fault::cannot_invalidate);
    }
    SECTION("and one that is being read cannot be invalidated") {
        CHECK(end.feed(read_request_frame(1, 5, source.rkey, source.offset) +
                       fpdu(op_send_invalidate, {source.rkey, 0, 2, 0}, {})) == fault::cannot_invalidate);
    }
    CHECK(memory == blob(5));
}

TEST_CASE("STags differ in all their bits and survive the table's growth", "[rfc5040-8.1.1]") {
    wire_end end;
    std::set<std::uint32_t> stags;
    blob& memory = end.keep(blob(1));
    while (stags.size() < 2000) { REQUIRE(stags.insert(end.register_remote(memory, remote_access::read).rkey).second); }
    for (unsigned bit = 0; bit < 32; ++bit) {
        const auto set = std::ranges::count_if(stags, [&](std::uint32_t stag) { return (stag >> bit & 1U) != 0; });
        // The margin is nine standard deviations.
        CHECK(set > 800);
        CHECK(set < 1200);
    }
    CHECK(std::ranges::all_of(stags, [&](std::uint32_t stag) { return end.stags.find(stag) != nullptr; }));
}

TEST_CASE("a responder sends nothing first and hides the ready message", "[rfc5044-7.1.2][rfc6581-9.2]") {
    using iwarp::operation;
    const operation kind = GENERATE(operation::write, operation::read_request, operation::send);
    wire_end end{{.role = iwarp::side::responder, .ready = kind}};
    end.post_receives(1);
    end.send(hello);
    CHECK(end.drain().empty());

    const blob ready = kind == operation::write  ? tagged_frame(op_write, 1, 0, {})
                       : kind == operation::send ? send_frame(1, {})
                                                 : read_request_frame(1, 0, 1, 0);
    REQUIRE(end.feed(ready) == fault::none);
    CHECK(frames_of(end.drain()).size() == (kind == operation::read_request ? 2 : 1));
    REQUIRE(end.feed(send_frame(kind == operation::send ? 2 : 1, hello)) == fault::none);
    CHECK(end.messages() == std::vector<blob>{hello});
}

TEST_CASE("an initiator's ready Read takes the first sequence number and completes nothing", "[rfc6581-9.2]") {
    wire_end initiator{{.ready = iwarp::operation::read_request}};
    wire_end responder;
    const remote_mr open = responder.register_remote(responder.keep(hello), remote_access::read);
    REQUIRE(responder.feed(initiator.drain()) == fault::none);
    REQUIRE(initiator.feed(responder.drain()) == fault::none);
    CHECK(initiator.completions().empty());

    initiator.post(opcode::read, initiator.keep(blob(5)), open.rkey, open.offset);
    CHECK(to_words(initiator.drain())[3] == 2);
}

}  // namespace
}  // namespace rpcrdma::test
