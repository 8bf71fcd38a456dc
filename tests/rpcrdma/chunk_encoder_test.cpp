/// Drives the cursor, the registration engine and the chunk encoder over buffer shapes and device abilities, and
/// plays the responder, to see each message arrive byte for byte.

#include "rpcrdma/src/chunk_encoder.hpp"
#include "rpcrdma/src/reassembly.hpp"
#include "rpcrdma/src/reply_layout.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/words.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/decoder.hpp>

#include <map>
#include <random>

namespace rpcrdma::test {
namespace {

using namespace detail;
using extent = std::span<std::byte>;

std::uintptr_t address_of(const std::byte* data) { return reinterpret_cast<std::uintptr_t>(data); }

/// Refuses what a device would, by rules that it states afresh.
class strict_registrar final : public registrar, public window_queue {
public:
    explicit strict_registrar(const run_limits& limits) : limits_{limits} {}

    [[nodiscard]] run_limits limits() const noexcept override { return limits_; }

    [[nodiscard]] result<remote_mr> register_remote(cursor run, remote_access access, std::uint32_t /*xid*/) override {
        const remote_mr made{.rkey = ++handles_, .length = run.remaining(), .offset = 0x1000, .index = handles_};
        std::vector<extent> memory;
        while (!run.done()) { memory.push_back(run.next()); }
        REQUIRE(allows(memory));
        open_[made.rkey] = {access, memory};
        return made;
    }
    [[nodiscard]] std::error_code deregister(const remote_mr& exposed) noexcept override {
        return open_.erase(exposed.index) == 1 ? std::error_code{} : errc::registration_failed;
    }

    void add_bind(const remote_mr& /*window*/) override { FAIL("this device has no windows"); }
    void add_invalidate(const remote_mr& /*window*/) override { FAIL("this device has no windows"); }

    [[nodiscard]] bool allows(const std::vector<extent>& run) const {
        const std::size_t page = limits_.page_bytes;
        std::size_t pages = 0;
        for (std::size_t index = 0; index < run.size(); ++index) {
            const std::uintptr_t start = address_of(run[index].data());
            pages += (start + run[index].size() - 1) / page - start / page + 1;
            if (index == 0) { continue; }
            const std::uintptr_t end = address_of(run[index - 1].data()) + run[index - 1].size();
            if (start == end) {
                pages -= start % page != 0 ? 1 : 0;
            } else if (limits_.joins == joining::touching ||
                       (limits_.joins == joining::page_seams && (start | end) % page != 0)) {
                return false;
            }
        }
        return !run.empty() && pages <= limits_.max_pages;
    }

    /// A Read appends to `bytes`, and a Write takes all of them.
    void access(const segment& target, remote_access kind, blob& bytes) {
        const auto& [allowed, memory] = open_.at(target.handle);
        REQUIRE(allowed == kind);
        REQUIRE(target.offset == 0x1000);
        std::size_t done = 0;
        for (extent piece : memory) {
            piece = piece.first(std::min<std::size_t>(piece.size(), target.length - done));
            if (kind == remote_access::read) {
                bytes.insert(bytes.end(), piece.begin(), piece.end());
            } else {
                std::copy_n(bytes.data() + done, piece.size(), piece.data());
            }
            done += piece.size();
        }
        REQUIRE(done == target.length);
    }
    [[nodiscard]] std::size_t open_count() const noexcept { return open_.size(); }

private:
    run_limits limits_;
    std::uint32_t handles_ = 0;
    std::map<std::uint32_t, std::pair<remote_access, std::vector<extent>>> open_;
};

constexpr std::size_t largest_page = 65536;

/// Memory that starts on a page, of any size of page.
extent aligned_memory() {
    static blob memory = pattern(48 << 20);
    return extent{memory}.subspan(largest_page - address_of(memory.data()) % largest_page);
}

xdr::bytes piece_at(std::size_t offset, std::size_t size) {
    return xdr::bytes::borrow(aligned_memory().subspan(offset, size));
}

blob bytes_of(cursor range) {
    blob bytes(range.remaining());
    range.copy_to(bytes.data());
    return bytes;
}

words run_lengths(const std::vector<xdr::bytes>& pieces, const run_limits& limits) {
    std::uint32_t total = 0;
    for (const xdr::bytes& piece : pieces) { total += static_cast<std::uint32_t>(piece.size()); }
    words lengths;
    for (cursor rest{pieces, 0, total}; !rest.done();) { lengths.push_back(rest.take_run(limits).remaining()); }
    return lengths;
}

TEST_CASE("a head alone is one segment with no empty one after it", "[cursor]") {
    for (const joining joins : {joining::touching, joining::page_seams, joining::any}) {
        CHECK(run_lengths({piece_at(100, 200)}, {joins}) == words{200});
        CHECK(run_lengths({piece_at(0, 4096)}, {joins, 4096, 1}) == words{4096});
    }
}

TEST_CASE("a tail joins the pages only if both sides of the seam are aligned or they touch", "[cursor]") {
    const run_limits seams{joining::page_seams};
    CHECK(run_lengths({piece_at(0, 8192), piece_at(16384 + 8, 12)}, seams) == words{8192, 12});
    CHECK(run_lengths({piece_at(0, 8190), piece_at(16384, 12)}, seams) == words{8190, 12});
    CHECK(run_lengths({piece_at(0, 8192), piece_at(16384, 12)}, seams) == words{8204});
    CHECK(run_lengths({piece_at(0, 8192), piece_at(16384, 12)}, {joining::touching}) == words{8192, 12});
    CHECK(run_lengths({piece_at(0, 8190), piece_at(8190, 12)}, {joining::touching}) == words{8202});
}

class dice {
public:
    explicit dice(std::uint32_t seed) : random_{seed} {}

    std::size_t below(std::size_t limit) { return random_() % limit; }
    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }
    run_limits limits() {
        return {one_of({joining::touching, joining::page_seams, joining::any}), one_of({4096U, 4096U, 65536U}),
                one_of({1U, 2U, 32U, 256U})};
    }
    /// `size` bytes in pieces that touch, meet at pages or lie anywhere. No two calls give the same memory.
    std::vector<xdr::bytes> scatter(std::size_t size, std::size_t page) {
        std::vector<xdr::bytes> pieces;
        const auto style = one_of<std::size_t>({1 + below(40), page, page, 3 * page, size + 1});
        while (size > 0) {
            if (below(3) != 0) {
                next_ += page - next_ % page + (below(3) == 0 ? one_of<std::size_t>({1, page - 1, below(page)}) : 0);
            }
            const std::size_t wanted = style < page ? style : style - next_ % page + (below(6) == 0 ? below(3) : 0);
            pieces.push_back(piece_at(next_, pieces.size() == 150 ? size : std::clamp<std::size_t>(wanted, 1, size)));
            next_ += pieces.back().size();
            size -= pieces.back().size();
        }
        return pieces;
    }

private:
    std::mt19937 random_;
    std::size_t next_ = 0;
};

TEST_CASE("runs cover exactly their range and each is as long as the device allows", "[cursor][property]") {
    for (std::uint32_t seed = 0; seed < 1500; ++seed) {
        CAPTURE(seed);
        dice roll{seed};
        const strict_registrar device{roll.limits()};
        const std::size_t page = device.limits().page_bytes;
        const std::size_t most = std::min<std::size_t>(device.limits().max_pages, 32) * page;
        const std::size_t size =
            roll.one_of<std::size_t>({1, page - 1, most - 1, most, most + 1, 1 + roll.below(2 * most)});
        const std::vector<xdr::bytes> pieces = roll.scatter(size, page);
        const auto skip = std::min(size - 1, roll.one_of<std::size_t>({0, 0, 1, page - 1, page + 1}));

        const cursor whole{pieces, skip, static_cast<std::uint32_t>(size - skip)};
        cursor model = whole;
        std::size_t runs = 0;
        for (cursor rest = whole; !rest.done(); ++runs) {
            std::vector<extent> run;
            for (cursor taken = rest.take_run(device.limits()); !taken.done();) {
                run.push_back(taken.next());
                REQUIRE(run.back().data() == model.front().data());
                model.take(static_cast<std::uint32_t>(run.back().size()));
            }
            REQUIRE(device.allows(run));
            if (!rest.done()) { run.push_back(rest.front().first(1)); }
            REQUIRE(device.allows(run) == rest.done());
        }
        REQUIRE(model.done());
        REQUIRE(whole.count_runs(device.limits()) == runs);
    }
}

/// A head, then up to three eligible items, each with words after it.
struct random_message {
    random_message(dice& roll, std::size_t page, std::size_t threshold) {
        const auto near_threshold = [&] { return threshold - 140 + roll.below(120); };
        add_fixed(roll, page, roll.one_of<std::size_t>({40, 40, 40, near_threshold() / 4 * 4, threshold + 400}));
        for (std::size_t count = roll.below(4); count > 0; --count) {
            const auto length = roll.one_of<std::size_t>(
                {0, roll.below(6), near_threshold(), page, 2 * page + roll.below(4), roll.below(40'000)});
            whole.append(xdr::bytes::copy_of(to_bytes({static_cast<std::uint32_t>(length)})));
            const std::size_t position = whole.size();
            for (const xdr::bytes& piece : roll.scatter(length, page)) { whole.append(piece); }
            whole.append(xdr::bytes::copy_of(blob(xdr::pad_after(length))));
            whole.mark_eligible(position, length);
            add_fixed(roll, page, 4 * roll.below(4));
        }
    }
    void add_fixed(dice& roll, std::size_t page, std::size_t size) {
        for (const xdr::bytes& piece : roll.scatter(size, page)) { whole.append(piece); }
        fixed_sizes.push_back(size);
    }

    /// Decodes it as an application would, and puts it together again.
    void require_in(const xdr::message& arrived) const {
        xdr::decoder in{arrived};
        blob again;
        for (std::size_t index = 0; index < fixed_sizes.size(); ++index) {
            if (index > 0) {
                const xdr::bytes item = in.get_opaque(xdr::unbounded, xdr::placement::eligible);
                again = again + to_bytes({static_cast<std::uint32_t>(item.size())}) + blob{item.begin(), item.end()} +
                        blob(xdr::pad_after(item.size()));
            }
            const auto fixed = in.get_fixed(fixed_sizes[index]);
            again.insert(again.end(), fixed.begin(), fixed.end());
        }
        REQUIRE_FALSE(in.finish());
        REQUIRE(in.remaining() == 0);
        REQUIRE(same(again, whole.flatten().span()));
    }

    /// Exact, or with room to spare.
    [[nodiscard]] reply_bound bound(dice& roll) const {
        reply_bound made{static_cast<std::uint32_t>(whole.size() + roll.one_of({0, 0, 4, 400}))};
        for (std::size_t index = 0; index < whole.items().size(); ++index) {
            const std::size_t length = whole.items()[index].length;
            made.other_bytes -= static_cast<std::uint32_t>(xdr::padded(length));
            made.eligible_bytes[index] = static_cast<std::uint32_t>(length + roll.one_of({0, 0, 1, 5000}));
        }
        return made;
    }

    xdr::buffer whole;
    std::vector<std::size_t> fixed_sizes;
};

/// The lists as the other side reads them, and how large the Send was.
std::size_t over_the_wire(message_type type, const chunk_lists& sent, cursor payload, chunk_lists& received) {
    blob header(sent.header_bytes());
    write_header(header.data(), {.type = type}, sent);
    REQUIRE(parse_header(header, received).size == header.size());
    return header.size() + payload.remaining();
}

xdr::message fetch_call(strict_registrar& device, const call_chunks& chunks, chunk_lists& lists) {
    xdr::message call{.stream = xdr::bytes::copy_of(bytes_of(chunks.payload))};
    std::vector<read_chunk> planned;
    REQUIRE(plan_reads(chunks.type, lists.reads, call.stream.size(), 1U << 30U, planned));
    for (const read_chunk& chunk : planned) {
        blob data;
        for (const read_segment& each : chunk.segments) { device.access(each.source, remote_access::read, data); }
        if (chunk.position == 0) {
            call.stream = xdr::bytes::copy_of(data);
        } else {
            call.items.push_back(
                {xdr::bytes::copy_of(data), xdr::placed_item::route::read_chunk, chunk.offset, chunk.position});
        }
    }
    return call;
}

void require_linux_can_serve(const chunk_lists& lists) {
    if (!lists.reads.empty()) { REQUIRE(lists.reads.front().position == lists.reads.back().position); }
    REQUIRE(lists.write_chunks() + (lists.has_reply ? 1 : 0) <= 1);
}

/// Returns the forms that the call and its reply took.
std::string run_exchange(std::uint32_t seed) {
    dice roll{seed};
    strict_registrar device{roll.limits()};
    const std::size_t page = device.limits().page_bytes;
    const encoder_settings settings{roll.one_of({1024U, 4096U, 262144U / 8}), roll.one_of({1024U, 4096U, 262144U / 8}),
                                    roll.below(2) == 0};
    const random_message call{roll, page, settings.call_threshold};
    const random_message reply{roll, page, settings.reply_threshold};

    call_chunks chunks;
    const registration_engine engine{device, device, {}};
    const call_shape shape{.xid = 1, .reply = reply.bound(roll), .into = {}, .placement = roll.below(8) != 0};
    if (const auto error = chunk_encoder{engine, xdr::pool{}, settings}.encode(call.whole, shape, chunks)) {
        REQUIRE(error == errc::too_many_segments);
        REQUIRE_FALSE(engine.deregister(chunks.registrations));
        REQUIRE(device.open_count() == 0);
        return "refused";
    }
    chunk_lists lists;
    REQUIRE(over_the_wire(chunks.type, chunks.lists, chunks.payload, lists) <= settings.call_threshold);
    // A call that fits goes inline.
    REQUIRE(lists.reads.empty() ==
            (lists.header_bytes() - lists.reads.size() * read_segment_bytes + call.whole.size() <=
             settings.call_threshold));
    if (!settings.all_forms) { require_linux_can_serve(lists); }
    const bool has_item = !lists.reads.empty() && lists.reads.back().position != 0;
    call.require_in(fetch_call(device, chunks, lists));

    reply_layout layout;
    REQUIRE(layout.plan(reply.whole, lists, settings.reply_threshold));
    for (const auto& [target, data] : layout.writes()) {
        blob bytes = bytes_of(data);
        device.access(target, remote_access::write, bytes);
    }
    chunk_lists echo;
    REQUIRE(over_the_wire(layout.type(), lists, layout.payload(), echo) <= settings.reply_threshold);
    xdr::message results;
    REQUIRE(assemble_reply(chunks, {}, layout.type(), echo, xdr::bytes::copy_of(bytes_of(layout.payload())), results));
    REQUIRE_FALSE(engine.deregister(chunks.registrations));
    REQUIRE(device.open_count() == 0);
    reply.require_in(results);

    return std::string{chunks.type == message_type::nomsg ? "long " : ""} + (has_item ? "read " : "") + "call, " +
           (layout.type() == message_type::nomsg ? "long " : "") +
           (total_length(echo.write_segments) > 0 ? "written " : "") + "reply";
}

TEST_CASE("every shape of call and reply arrives whole on every kind of device",
          "[property][rfc8166-3.4][rfc8166-3.5]") {
    std::map<std::string, int> forms;
    for (std::uint32_t seed = 0; seed < 2000; ++seed) {
        CAPTURE(seed);
        ++forms[run_exchange(seed)];
    }
    CHECK(forms["refused"] < 100);
    forms.erase("refused");
    CHECK(forms.size() == 16);
}

}  // namespace
}  // namespace rpcrdma::test
