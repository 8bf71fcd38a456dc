#pragma once

#include "operations.hpp"
#include "tools/conform/reader.hpp"

namespace conform::nfs4 {

/// What OPEN gave.
struct opened {
    words stateid;
    bool needs_confirming = false;
    /// Empty if there is no delegation.
    words delegation = {};
};

/// The results of a COMPOUND, which are taken in order. Its functions throw `mismatch`.
class results : public reader {
public:
    /// It takes the result of a SEQUENCE that has succeeded.
    results(const probe& link, const answer& got);

    /// Of the last operation that ran.
    [[nodiscard]] status outcome() const noexcept { return outcome_; }
    [[nodiscard]] bool has_used_slot() const noexcept { return has_used_slot_; }

    /// The next result must be that operation's. Its body is left to be taken.
    status take_status(op code);
    /// The same, for an operation that must have succeeded.
    results& after(op code);
    /// That no result is left, and no byte.
    void expect_end() const;

    /// Each of these takes the whole result of an operation that must have succeeded.
    blob take_getfh();
    void take_create();
    opened take_open();
    std::uint64_t take_size();
    /// Returns the count, which may be short (RFC 5661, section 18.32.3).
    std::uint32_t take_write(std::size_t sent_bytes);
    /// Returns the length of the data, which may be short too, and leaves the data to be taken if it is inline.
    std::uint32_t take_read_length(std::uint32_t asked_bytes);

private:
    status outcome_ = status::ok;
    std::uint32_t left_ = 0;
    bool has_used_slot_ = false;
};

}  // namespace conform::nfs4
