#pragma once
/// Whether what was read or written is right.

#include "client.hpp"

namespace conform::nfs4 {

/// A Write chunk as it was offered, and as the reply has it.
struct echoed_chunk {
    wire_chunk offered;
    wire_chunk echo;
};

/// Takes an item whose length word has been taken. It must be in the chunk if that has segments, and else inline.
void expect_item(results& got, const blob& wanted, const echoed_chunk& room = {});
/// Takes the result of a READ of the file that holds `data`.
void expect_read(results& got, const files& prepared, std::uint32_t offset, std::uint32_t count,
                 const echoed_chunk& room = {});
/// Takes the result of a GETATTR of the size, which must be the last.
void expect_size_last(results& got, std::uint64_t size);
/// The call's Write chunks with their echoes, of which there must be as many.
std::vector<echoed_chunk> echoes_of(const probe& link, const answer& got, const std::vector<wire_chunk>& offered);

/// The first `size` bytes of the file that is written to, or as many as it has.
blob read_back(probe& link, client& nfs, const files& prepared, std::uint32_t size);
void expect_written(const probe& link, const blob& found, const blob& sent);

/// Text for a symbolic link, in which a misplaced byte shows.
blob some_link_text(std::size_t size);

}  // namespace conform::nfs4
