#pragma once

#include "transport/provider/verbs/handles.hpp"

namespace rpcrdma::detail::verbs {

/// A completion queue (CQ) that several QPs use. iWARP devices cannot resize one, so its depth is fixed, and each QP
/// takes the room for all that it can have outstanding. Each of those QPs keeps it alive.
struct shared_cq {
    static result<std::shared_ptr<shared_cq>> create(std::shared_ptr<ibv_comp_channel> channel, std::uint32_t depth,
                                                     unsigned vector);

    std::shared_ptr<ibv_comp_channel> channel;
    completion_queue_handle handle;
    std::uint32_t depth = 0;
    std::uint32_t free_room = 0;
    std::size_t members = 0;
    /// Whether its next completion makes an event on the channel.
    bool is_armed = false;
};

}  // namespace rpcrdma::detail::verbs
