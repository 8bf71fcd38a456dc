#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace rpcrdma::detail {

/// The calls in flight, by XID. `Entry` has the members `xid` and `Entry* next_in_bucket`. XIDs count up, so their low
/// bits are a perfect hash. Unlike Boost's tables it finds, adds and removes in one walk.
template <class Entry>
class xid_table {
public:
    explicit xid_table(std::uint32_t capacity)
        : buckets_(std::bit_ceil(capacity)), mask_{std::bit_ceil(capacity) - 1} {}

    /// Returns the link that points to the entry with that XID or, if there is none, the null link where it would go.
    [[nodiscard]] Entry*& place_of(std::uint32_t xid) noexcept {
        Entry** link = &buckets_[xid & mask_];
        while (*link != nullptr && (*link)->xid != xid) { link = &(*link)->next_in_bucket; }
        return *link;
    }
    static void add(Entry*& place, Entry& added) noexcept {
        added.next_in_bucket = nullptr;
        place = &added;
    }
    static void remove(Entry*& place) noexcept { place = place->next_in_bucket; }

private:
    std::vector<Entry*> buckets_;
    std::uint32_t mask_;
};

}  // namespace rpcrdma::detail
