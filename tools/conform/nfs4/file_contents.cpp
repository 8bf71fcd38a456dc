#include "file_contents.hpp"

#include "tools/conform/echo.hpp"

#include <fmt/format.h>

namespace conform::nfs4 {
namespace {

std::string difference(const blob& found, const blob& wanted) {
    constexpr std::size_t shown_bytes = 8;
    const auto offset = static_cast<std::size_t>(std::ranges::mismatch(found, wanted).in1 - found.begin());
    const auto shown = [&](const blob& all) {
        return offset < all.size() ? fmt::format("{:02x}", fmt::join(slice(all, offset, shown_bytes), "")) : "nothing";
    };
    return fmt::format("from byte {} on, {} instead of {}", offset, shown(found), shown(wanted));
}

}  // namespace

void expect_item(results& got, const blob& wanted, const echoed_chunk& room) {
    const probe& link = got.link();
    // For a chunk that takes nothing, RFC 8166 has empty segments (section 4.3.2.2) and RFC 8267 none (section 6.4.1).
    link.expect(room.echo == filled(room.offered, wanted.size()) || (wanted.empty() && room.echo.empty()),
                fmt::format("a Write chunk with its segments as offered, and with {} bytes in them",
                            room.offered.empty() ? 0 : wanted.size()));
    const blob found = room.offered.empty() ? got.take_bytes(wanted.size()) : link.contents(room.echo);
    link.expect(found == wanted, room.offered.empty() ? "the item inline" : "the item in its Write chunk",
                difference(found, wanted));
}

void expect_read(results& got, const files& prepared, std::uint32_t offset, std::uint32_t count,
                 const echoed_chunk& room) {
    expect_item(got, slice(prepared.data, offset, got.take_read_length(count)), room);
}

void expect_size_last(results& got, std::uint64_t size) {
    const std::uint64_t said = got.take_size();
    got.link().expect(said == size, fmt::format("a size of {}", size), fmt::format("a size of {}", said));
    got.expect_end();
}

std::vector<echoed_chunk> echoes_of(const probe& link, const answer& got, const std::vector<wire_chunk>& offered) {
    link.expect(got.header.writes.size() == offered.size(), "a reply with as many Write chunks as its call");
    std::vector<echoed_chunk> all;
    all.reserve(offered.size());
    for (const wire_chunk& each : offered) { all.push_back({each, got.header.writes[all.size()]}); }
    return all;
}

blob read_back(probe& link, client& nfs, const files& prepared, std::uint32_t size) {
    // What fits goes inline, so that a fault in Write chunks is not taken for one in Read chunks.
    constexpr std::uint32_t max_inline_bytes = 512;
    const wire_chunk room = size > max_inline_bytes ? link.sink({size}) : wire_chunk{};
    const wire_header chunks = room.empty() ? wire_header{} : wire_header{.writes = {room}};
    const detail::time_point deadline = link.server().event_loop.now() + 10 * link.server().timeout;
    blob all;
    for (std::uint32_t offset = 0; offset < size; offset = static_cast<std::uint32_t>(all.size())) {
        link.expect(link.server().event_loop.now() < deadline, "the file's data within ten timeouts");
        const std::uint32_t count = std::min(size - offset, prepared.max_read_bytes);
        results got{link, link.ask(chunks, nfs.make({putfh(prepared.written), read(offset, count)}).whole())};
        got.after(op::putfh).after(op::read).take_word();
        const std::uint32_t length = std::min(got.take_word(), count);
        if (length == 0) { break; }
        all = std::move(all) + (room.empty() ? got.take_bytes(length) : link.contents({room[0].cut(length)}));
    }
    return all;
}

void expect_written(const probe& link, const blob& found, const blob& sent) {
    link.expect(found == sent, "the file to hold the data that was sent", difference(found, sent));
}

blob some_link_text(std::size_t size) {
    constexpr unsigned letters = 26;
    blob link_text = some_data(size);
    for (std::byte& each : link_text) {
        each = static_cast<std::byte>('a' + std::to_integer<unsigned>(each) % letters);
    }
    return link_text;
}

}  // namespace conform::nfs4
