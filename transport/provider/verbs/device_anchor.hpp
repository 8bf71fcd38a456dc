#pragma once

#include "transport/provider/verbs/shared_state.hpp"

namespace rpcrdma::detail::verbs {

/// A listener's hold on a card that has brought it a client. Between clients it keeps the PD, and with it the MRs of
/// the server's arenas, and hears of the card's ports. A listener on a wildcard is not told when a card goes, so the
/// anchor has a CM id on that card, whose events come on the listener's channel.
class device_anchor {
public:
    /// Returns null for a software device, which could not be deleted meanwhile, and after any failure.
    static std::unique_ptr<device_anchor> create(loop& event_loop, shared_state& shared,
                                                 const event_channel_handle& channel, rdma_cm_id& client);

    explicit device_anchor(cm_endpoint endpoint) noexcept : endpoint_{std::move(endpoint)} {}

    [[nodiscard]] const rdma_cm_id* id() const noexcept { return endpoint_.id.get(); }
    [[nodiscard]] const ibv_device* device() const noexcept { return endpoint_.id->verbs->device; }

private:
    cm_endpoint endpoint_;
    std::shared_ptr<domain> pd_;
    std::unique_ptr<event_reader> events_;
};

}  // namespace rpcrdma::detail::verbs
