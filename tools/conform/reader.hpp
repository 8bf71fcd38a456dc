#pragma once

#include "probe.hpp"

#include <utility>

namespace conform {

/// Takes XDR values off the front of something that a server sent. The check fails if that ends too soon.
class reader {
public:
    reader(const probe& link, words message) : link_{&link}, message_{std::move(message)} {}

    words take(std::size_t count) {
        link_->expect(count <= message_.size() - next_, "a message that does not end inside a value");
        return part(message_, std::exchange(next_, next_ + count), count);
    }
    std::uint32_t take_word() { return take(1)[0]; }
    std::uint64_t take_hyper() {
        const words both = take(2);
        return std::uint64_t{both[0]} << 32U | both[1];
    }
    /// Also takes the pad.
    blob take_bytes(std::size_t size) {
        blob data = to_bytes(take((size + 3) / 4));
        data.resize(size);
        return data;
    }
    blob take_opaque() { return take_bytes(take_word()); }
    /// A counted array of words, such as a bitmap.
    words take_array() { return take(take_word()); }
    /// A credential or a verifier. Returns its body.
    blob take_auth() {
        take_word();
        return take_opaque();
    }

    [[nodiscard]] words rest() const { return part(message_, next_); }
    [[nodiscard]] const probe& link() const noexcept { return *link_; }

private:
    const probe* link_;
    words message_;
    std::size_t next_ = 0;
};

}  // namespace conform
