#include "tests/sim/pin_table.hpp"

#include "tests/sim/rules.hpp"
#include "xdr/src/region.hpp"

namespace rpcrdma::sim {

std::uint32_t pin_table::pin(const xdr::bytes& memory, detail::local_use use) {
    if (!device_.pins_memory) { return 0; }
    const detail::region* arena = detail::region_of(memory);
    require(arena != nullptr, "pinned memory that lies in no arena");

    if (const auto known = keys_.find(arena); known != keys_.end()) {
        require(!device_.exposes_read_sinks || use == detail::local_use::message || pins_.at(known->second).use == use,
                "pinned an arena for messages and then as a Read sink, which the peer can write to");
        return known->second;
    }
    const std::uint32_t key = network_.fresh_key();
    pins_.emplace(key, pinned{arena->weak_from_this(), use});
    keys_.emplace(arena, key);
    return key;
}

void pin_table::check(const detail::local_piece& piece, detail::local_use use) const {
    require(piece.length > 0, "posted an empty piece");
    if (!device_.pins_memory) { return; }

    const auto found = pins_.find(piece.key);
    require(found != pins_.end(), "used the local key {:#x}, which pin() never gave on this queue pair", piece.key);
    const auto arena = found->second.arena.lock();
    require(arena != nullptr, "left the device with the local key {:#x} of an arena that has died", piece.key);
    require(arena->contains(piece.data, piece.length), "posted a piece outside the arena of its local key {:#x}",
            piece.key);
    require(!device_.exposes_read_sinks || use == detail::local_use::message || found->second.use == use,
            "used an arena that is not pinned as a Read sink for a Read");
}

}  // namespace rpcrdma::sim
