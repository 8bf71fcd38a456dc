#pragma once

#include "work_queue.hpp"

namespace nfsd {

/// Holds one network thread's work for the disk threads until its turn has ended. A thread that was woken earlier
/// could take the core, and would find one call where there are about to be many.
class outbox {
public:
    /// What the WRITEs of a batch have in common, besides their caller.
    struct write_key {
        const rpcrdma::connection_info* connection = nullptr;
        nfs3::handle file;
        nfs3::stability stable{};

        bool operator==(const write_key&) const = default;
    };
    struct letter {
        work_queue* to;
        work_queue::work work;
        /// Tells a call to try again, if the queue is full.
        void (*refuse)(rpcrdma::request&) noexcept;
        write_key key = {};
        std::size_t bytes = 0;
    };

    void add(letter added) noexcept;
    /// Moves a WRITE of that size to the end of a batch, if there is one with its key and with room.
    [[nodiscard]] bool try_join(rpcrdma::request& call, const caller& who, const write_key& key,
                                std::size_t bytes) noexcept;
    void send_all() noexcept;

private:
    static void send(letter& each) noexcept;

    std::vector<letter> letters_;
};

}  // namespace nfsd
