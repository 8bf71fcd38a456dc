#include "transport/provider/verbs/device_anchor.hpp"

#include "transport/provider/verbs/credentials.hpp"

namespace rpcrdma::detail::verbs {

std::unique_ptr<device_anchor> device_anchor::create(loop& event_loop, shared_state& shared,
                                                     const event_channel_handle& channel, rdma_cm_id& client) {
    const auto facts = shared.facts_of(*client.verbs, role::server);
    if (!facts || is_software(*facts)) { return nullptr; }
    auto endpoint = cm_endpoint::create(channel);
    if (!endpoint) { return nullptr; }
    rdma_cm_id& id = *endpoint->id;
    const socket_address local = socket_address{::rdma_get_local_addr(&client)}.with_port(0);
    const bool is_bound = ::rdma_bind_addr(&id, const_cast<sockaddr*>(local.data())) == 0 && id.verbs != nullptr;
    if (!is_bound || id.verbs->device != client.verbs->device || renew_context(id)) { return nullptr; }

    ibv_context& device = *id.verbs;
    auto made = std::make_unique<device_anchor>(std::move(*endpoint));
    if (classify(*facts, role::server, shared.strategy())->shares_domain) {
        if (const auto pd = shared.domain_for(device, true)) { made->pd_ = *pd; }
    }
    if (!shared.fabric().device_events) { return made; }
    auto events = event_reader::create(event_loop, device, [log = shared.events(), &device](const device_event& event) {
        if (event.object == nullptr) { log->add_once(device, event); }
    });
    if (events) { made->events_ = std::move(*events); }
    return made;
}

}  // namespace rpcrdma::detail::verbs
