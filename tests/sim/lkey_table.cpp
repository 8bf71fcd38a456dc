#include "tests/sim/lkey_table.hpp"

#include "tests/sim/rules.hpp"
#include "xdr/src/arena_state.hpp"

namespace rpcrdma::sim {

std::uint32_t lkey_table::register_local(const xdr::bytes& memory, detail::local_use use) {
    if (!device_.needs_lkeys) { return 0; }
    const detail::arena_state* arena = detail::arena_of(memory);
    require(arena != nullptr, "pinned memory that lies in no arena");

    if (const auto known = keys_.find(arena); known != keys_.end()) {
        require(!device_.exposes_read_sinks || use == detail::local_use::message || lkeys_.at(known->second).use == use,
                "pinned an arena for messages and then as a Read sink, which the peer can write to");
        return known->second;
    }
    const std::uint32_t key = network_.fresh_key();
    lkeys_.emplace(key, pinned{arena->weak_from_this(), use});
    keys_.emplace(arena, key);
    return key;
}

void lkey_table::check(const detail::sge& piece, detail::local_use use) const {
    require(piece.length > 0, "posted an empty piece");
    if (!device_.needs_lkeys) { return; }

    const auto found = lkeys_.find(piece.lkey);
    require(found != lkeys_.end(), "used the local key {:#x}, which pin() never gave on this queue pair", piece.lkey);
    const auto arena = found->second.arena.lock();
    require(arena != nullptr, "left the device with the local key {:#x} of an arena that has died", piece.lkey);
    require(arena->contains(piece.data, piece.length), "posted a piece outside the arena of its local key {:#x}",
            piece.lkey);
    require(!device_.exposes_read_sinks || use == detail::local_use::message || found->second.use == use,
            "used an arena that is not pinned as a Read sink for a Read");
}

}  // namespace rpcrdma::sim
