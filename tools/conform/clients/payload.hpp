#pragma once
/// Payload streams (RFC 8166, section 3.4) that know where their DDP-eligible items are.

#include "tools/conform/words.hpp"

#include <stdexcept>

namespace conform::clients {

constexpr std::size_t padded(std::size_t bytes) noexcept { return (bytes + 3) / 4 * 4; }

/// The data of an opaque in an unreduced stream.
struct eligible_item {
    std::size_t position;
    std::size_t length;
    /// Of a result, whether it is as long as the call allowed.
    bool is_full = true;
};

/// Reads a call. Its functions throw std::out_of_range at the end of the stream.
class payload_reader {
public:
    /// `stream` must outlive it.
    explicit payload_reader(std::span<const std::byte> stream) : stream_{stream} {}

    std::uint32_t word() { return to_words(take(4)).front(); }
    std::uint64_t hyper() {
        const std::uint64_t high = word();
        return high << 32U | word();
    }
    void skip_words(std::size_t count) { take(4 * count); }
    std::span<const std::byte> opaque() { return take(word()); }
    /// The item is noted even if the stream is too short for it.
    std::span<const std::byte> eligible_opaque() {
        const std::uint32_t length = word();
        items_.push_back({position_, length});
        return take(length);
    }

    [[nodiscard]] std::size_t unread_bytes() const noexcept { return stream_.size() - position_; }
    [[nodiscard]] const std::vector<eligible_item>& items() const noexcept { return items_; }

private:
    std::span<const std::byte> take(std::size_t length) {
        if (padded(length) > unread_bytes()) { throw std::out_of_range{"the call is cut short"}; }
        position_ += padded(length);
        return stream_.subspan(position_ - padded(length), length);
    }

    std::span<const std::byte> stream_;
    std::size_t position_ = 0;
    std::vector<eligible_item> items_;
};

/// An unreduced reply.
struct payload {
    void put(const words& more) { put_padded(to_bytes(more)); }
    void put_opaque(std::span<const std::byte> data) {
        put({static_cast<std::uint32_t>(data.size())});
        put_padded(data);
    }
    void put_eligible_opaque(std::span<const std::byte> data, bool is_full = true) {
        items.push_back({stream.size() + 4, data.size(), is_full});
        put_opaque(data);
    }

    blob stream;
    std::vector<eligible_item> items;

private:
    void put_padded(std::span<const std::byte> data) {
        stream.insert(stream.end(), data.begin(), data.end());
        stream.resize(padded(stream.size()));
    }
};

/// Byte i is (offset + i) % 251, as in ping.x. The period is prime, so that data that has slipped shows.
inline blob pattern(std::uint64_t offset, std::size_t length) {
    constexpr unsigned period = 251;
    blob data(length);
    std::byte* const bytes = data.data();
    for (std::size_t index = 0; index < length; ++index) {
        bytes[index] = static_cast<std::byte>((offset % period + index) % period);
    }
    return data;
}

}  // namespace conform::clients
