#pragma once

#include "call.hpp"

namespace conform::clients {

/// An NFSv3 export (RFC 1813) of one directory that stores nothing:
///
///     source    holds pattern()
///     copy      the same, and what is written to it must be that too
///     empty-*   make the listing long
///     done      appears when the checks are over
class nfs_tree {
public:
    /// FSINFO's rtmax and wtmax. The files have 32 times that, which a client moves by as many calls at once.
    static constexpr std::uint32_t transfer_bytes = 8192;
    static constexpr std::uint32_t file_bytes = 32 * transfer_bytes;

    [[nodiscard]] static blob root_handle();

    /// Adds the results to the reply. Returns false if there is no such procedure.
    bool run(call& made, payload_reader& arguments);

    /// Replaces the results for `listing` by two entries. Returns the length of the reply without the second, whose
    /// cookie is in no other reply.
    std::size_t lay_bait(call& listing) const;
    /// Whether a call has had that cookie.
    [[nodiscard]] bool is_bait_taken() const noexcept { return is_bait_taken_; }

    [[nodiscard]] bool shows_done() const noexcept { return shows_done_; }
    void show_done() noexcept { shows_done_ = true; }

private:
    using file_id = std::uint32_t;

    [[nodiscard]] file_id last_file() const noexcept;
    [[nodiscard]] words attributes(file_id file) const;
    /// A status of NFS3_OK, and the post_op_attr that most results start with.
    [[nodiscard]] words success(file_id file) const;

    void look_up(file_id directory, payload_reader& arguments, payload& reply) const;
    void read(file_id file, payload_reader& arguments, payload& reply) const;
    void write(file_id file, payload_reader& arguments, call& made);
    void list(file_id directory, payload_reader& arguments, call& made);

    /// The directory's mtime. Each WRITE moves it on, so that a client does not list from its cache the next time.
    std::uint32_t changes_ = 0;
    bool is_bait_taken_ = false;
    bool shows_done_ = false;
};

}  // namespace conform::clients
