/// The functions of librdmacm, with the kernel's connection managers behind them.

#include "tests/stand_in/machine.hpp"

#include <algorithm>

namespace stand_in {
namespace {

using stage = cm_id::stage;

/// InfiniBand's reject reasons, and the room for private data in its REQ and REP.
constexpr int invalid_service = 8;
constexpr int consumer_rejected = 28;
constexpr std::size_t request_data_bytes = 56;
constexpr std::size_t reply_data_bytes = 196;

cm_id& of(rdma_cm_id* id) { return *static_cast<cm_id*>(id); }
event_queue<cm_message>& events_of(const cm_id& id) { return static_cast<cm_channel*>(id.channel)->events; }
queue_pair& qp_of(const cm_id& id) { return *static_cast<queue_pair*>(id.qp); }
socket_address local_of(cm_id& id) { return socket_address{::rdma_get_local_addr(&id)}; }
bool is_iwarp(const cm_id& id) { return id.on->rules.protocol == wire::iwarp; }

/// Counts a system call that ends like this.
int ends(int error_number) {
    ++host().counts.system_calls;
    errno = error_number;
    return error_number == 0 ? 0 : -1;
}

card* card_with(auto is_it) {
    const auto found =
        std::ranges::find_if(host().cards, [&](const card& each) { return !each.is_removed && is_it(each); });
    return found != host().cards.end() ? &*found : nullptr;
}

card* card_at(const socket_address& address) {
    return card_with([&](const card& each) { return each.address.host() == address.host(); });
}

card* card_towards(const socket_address& address) {
    const auto network = [](const std::string& name) { return name.substr(0, name.rfind('.')); };
    // The kernel gives a loopback address to the first device, and only RoCE then refuses it.
    if (address.is_loopback()) {
        return card_with([](const card& each) { return each.rules.protocol != wire::roce; });
    }
    card* const own = card_at(address);
    return own != nullptr
               ? own
               : card_with([&](const card& each) { return network(each.address.host()) == network(address.host()); });
}

void place(cm_id& id, card* on, const socket_address& local) {
    id.on = on;
    id.verbs = on != nullptr ? on->shared : nullptr;
    id.route.addr.src_storage = local.storage();
}

int bind(cm_id& id, card* on, socket_address local) {
    if (local.port() == 0) { local = local.with_port(static_cast<std::uint16_t>(1024 + host().next_number() % 60000)); }
    for (cm_id* each : host().all<cm_id>()) {
        const socket_address theirs = local_of(*each);
        if (each->owns_port && theirs.port() == local.port() && theirs.family() == local.family() &&
            (theirs.is_wildcard() || local.is_wildcard() || theirs.host() == local.host())) {
            return EADDRINUSE;
        }
    }
    place(id, on, local);
    id.owns_port = true;
    id.now = stage::bound;
    return 0;
}

cm_message message_for(cm_id& id, rdma_cm_event_type type, const rdma_conn_param& sent, std::size_t room) {
    cm_message message{};
    message.id = &id;
    message.event = type;
    const auto* const data = static_cast<const std::byte*>(sent.private_data);
    message.data.assign(data, data + sent.private_data_len);
    if (!is_iwarp(id)) { message.data.resize(room); }
    message.param.conn.initiator_depth = sent.responder_resources;
    message.param.conn.responder_resources = sent.initiator_depth;
    return message;
}

void refuse(cm_id& client, int reason) {
    client.now = stage::over;
    if (client.peer != nullptr) { std::exchange(client.peer, nullptr)->peer = nullptr; }
    const int error_number = client.on->rules.is_intel_iwarp ? ECONNRESET : ECONNREFUSED;
    tell(client, RDMA_CM_EVENT_REJECTED, is_iwarp(client) ? -error_number : reason);
}

/// The peer of InfiniBand's connection manager only hears of it, and an iWARP card fails its QP too.
void part(cm_id& id) {
    const stage was = std::exchange(id.now, stage::over);
    if (id.peer == nullptr) { return; }
    if (was == stage::requested) { return refuse(*id.peer, consumer_rejected); }
    cm_id& peer = *std::exchange(id.peer, nullptr);
    peer.peer = nullptr;
    if (was == stage::requesting) { return tell(peer, RDMA_CM_EVENT_REJECTED, consumer_rejected); }
    tell(peer, RDMA_CM_EVENT_DISCONNECTED);
    if (is_iwarp(peer) && peer.qp != nullptr) { to_error_state(qp_of(peer)); }
}

bool fits(const cm_id& id, const rdma_conn_param& param) {
    return std::max(param.initiator_depth, param.responder_resources) <= id.on->rules.max_reads;
}

void make_ready(cm_id& id, const rdma_conn_param& own, const rdma_conn_param& theirs) {
    queue_pair& qp = qp_of(id);
    qp.state = IBV_QPS_RTS;
    qp.peer = &qp_of(*id.peer);
    qp.outbound_reads = own.initiator_depth;
    qp.inbound_reads = own.responder_resources;
    qp.retries_when_not_ready = !is_iwarp(id) && theirs.rnr_retry_count == 7;
}

void establish(cm_id& server) {
    server.now = stage::connected;
    tell(server, RDMA_CM_EVENT_ESTABLISHED);
}

}  // namespace

void tell(cm_id& id, rdma_cm_event_type type, int status) {
    cm_message message{};
    message.id = &id;
    message.event = type;
    message.status = status;
    events_of(id).push(std::move(message));
}

}  // namespace stand_in

using namespace stand_in;

rdma_event_channel* rdma_create_event_channel() {
    if (ends(host().cards.empty() ? ENODEV : 0) != 0) { return nullptr; }
    auto* const made = host().make<cm_channel>();
    made->fd = made->events.descriptor();
    return made;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
    if (host().require(static_cast<cm_channel*>(channel)->users == 0, "a channel was destroyed before its ids")) {
        host().destroy(channel);
    }
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* /*context*/, rdma_port_space /*ps*/) {
    *id = host().make<cm_id>();
    (*id)->channel = channel;
    ++static_cast<cm_channel*>(channel)->users;
    return ends(0);
}

int rdma_destroy_id(rdma_cm_id* id) {
    cm_id& ended = of(id);
    host().require(ended.unacknowledged == 0, "an id was destroyed with an event unacknowledged");
    host().require(ended.qp == nullptr, "an id was destroyed before its QP");
    part(ended);
    while (const auto unseen = events_of(ended).take([&](const cm_message& each) { return each.listen_id == id; })) {
        ::rdma_destroy_id(unseen->id);
    }
    events_of(ended).discard([&](const cm_message& each) { return each.id == id; });
    --static_cast<cm_channel*>(id->channel)->users;
    host().destroy(id);
    return ends(0);
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
    host().require(of(id).unacknowledged == 0, "an id was moved with an event unacknowledged");
    auto& from = *static_cast<cm_channel*>(std::exchange(id->channel, channel));
    --from.users;
    ++static_cast<cm_channel*>(channel)->users;
    while (auto pending = from.events.take([&](const cm_message& each) { return each.id == id; })) {
        events_of(of(id)).push(std::move(*pending));
    }
    return ends(0);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
    auto& events = static_cast<cm_channel*>(channel)->events;
    auto next = events.take();
    if (!next) {
        host().require(!events.blocks(), "waited for the connection manager");
        return ends(EAGAIN);
    }
    auto* const given = host().make<cm_message>();
    *given = std::move(*next);
    given->param.conn.private_data = given->data.data();
    given->param.conn.private_data_len = static_cast<std::uint8_t>(given->data.size());
    ++of(given->id).unacknowledged;
    *event = given;
    return ends(0);
}

int rdma_ack_cm_event(rdma_cm_event* event) {
    --of(event->id).unacknowledged;
    host().destroy(event);
    return 0;
}

int rdma_set_option(rdma_cm_id* id, int /*level*/, int optname, void* optval, std::size_t optlen) {
    if (optname == RDMA_OPTION_ID_AFONLY) { return ends(optlen == sizeof(int) ? 0 : EINVAL); }
    if (optlen != 1) { return ends(EINVAL); }
    host().require(of(id).now != stage::routed, "an option was set after the route had been resolved");
    (optname == RDMA_OPTION_ID_TOS ? of(id).traffic_class : of(id).ack_timeout) = *static_cast<std::uint8_t*>(optval);
    return ends(0);
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
    const socket_address local{addr};
    card* const on = card_at(local);
    if (on == nullptr && !local.is_wildcard() && !local.is_loopback()) { return ends(EADDRNOTAVAIL); }
    return ends(bind(of(id), on, local));
}

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
    return ends(std::exchange(of(id).now, stage::listening) == stage::bound ? 0 : EINVAL);
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int /*timeout_ms*/) {
    const socket_address server{dst_addr};
    card* const on = src_addr != nullptr ? card_at(socket_address{src_addr}) : card_towards(server);
    if (on == nullptr && src_addr != nullptr) { return ends(EADDRNOTAVAIL); }
    if (on == nullptr) {
        tell(of(id), RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
        return ends(0);
    }
    if (const int error = bind(of(id), on, on->address)) { return ends(error); }
    id->route.addr.dst_storage = server.storage();
    of(id).now = stage::resolved;
    tell(of(id), RDMA_CM_EVENT_ADDR_RESOLVED);
    return ends(0);
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
    if (std::exchange(of(id).now, stage::routed) != stage::resolved) { return ends(EINVAL); }
    tell(of(id), RDMA_CM_EVENT_ROUTE_RESOLVED);
    return ends(0);
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
    if (id->qp != nullptr || pd->context != id->verbs) { return ends(EINVAL); }
    id->qp = create_qp(*pd, *qp_init_attr);
    return id->qp != nullptr ? 0 : -1;
}

void rdma_destroy_qp(rdma_cm_id* id) { destroy_qp(*static_cast<queue_pair*>(std::exchange(id->qp, nullptr))); }

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
    cm_id& client = of(id);
    if (const int error = std::exchange(host().next.connect_error, 0)) { return ends(error); }
    if (client.now != stage::routed || !fits(client, *conn_param)) { return ends(EINVAL); }
    client.now = stage::requesting;
    client.asked = *conn_param;
    const socket_address server{::rdma_get_peer_addr(id)};
    card* const theirs = server.is_loopback() ? client.on : card_at(server);
    if (theirs == nullptr || !theirs->is_up || !client.on->is_up) { return ends(0); }

    const std::vector<cm_id*> ids = host().all<cm_id>();
    const auto listener = std::ranges::find_if(ids, [&](cm_id* each) {
        const socket_address local = local_of(*each);
        return each->now == stage::listening && local.family() == server.family() && local.port() == server.port() &&
               (local.is_wildcard() || each->on == theirs);
    });
    std::deque<int>& reasons = host().next.reject_reasons;
    if (listener == ids.end() || !reasons.empty()) {
        refuse(client, reasons.empty() ? invalid_service : reasons.front());
        if (!reasons.empty()) { reasons.pop_front(); }
        return ends(0);
    }

    rdma_cm_id* made = nullptr;
    ::rdma_create_id((*listener)->channel, &made, nullptr, RDMA_PS_TCP);
    cm_id& child = of(made);
    place(child, theirs, server);
    child.route.addr.dst_storage = local_of(client).storage();
    child.now = stage::requested;
    child.peer = &client;
    client.peer = &child;
    cm_message request = message_for(child, RDMA_CM_EVENT_CONNECT_REQUEST, *conn_param, request_data_bytes);
    request.listen_id = *listener;
    if (theirs->rules.is_intel_iwarp) {
        request.param.conn.initiator_depth =
            static_cast<std::uint8_t>(conn_param->initiator_depth == 0 ? 1 : theirs->rules.max_reads);
        request.param.conn.responder_resources = 0;
    }
    events_of(child).push(std::move(request));
    return ends(0);
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
    cm_id& server = of(id);
    if (server.on->is_removed) { return ends(ENODEV); }
    if (server.now != stage::requested || !fits(server, *conn_param)) { return ends(EINVAL); }
    if (server.peer == nullptr || server.peer->qp == nullptr || qp_of(*server.peer).state == IBV_QPS_ERR) {
        return ends(ECONNRESET);
    }
    cm_id& client = *server.peer;
    // An iWARP client ends the handshake if its peer would make more Reads than it serves (RFC 6581, section 9.1).
    const bool is_too_deep = is_iwarp(client) && conn_param->initiator_depth > client.asked.responder_resources;
    if (is_too_deep || std::exchange(host().next.fails_transition, false)) {
        server.peer = client.peer = nullptr;
        tell(client, RDMA_CM_EVENT_CONNECT_ERROR, is_too_deep ? -EINVAL : -1);
        tell(server, RDMA_CM_EVENT_REJECTED, consumer_rejected);
        return ends(0);
    }
    make_ready(server, *conn_param, client.asked);
    make_ready(client, client.asked, *conn_param);
    client.now = stage::connected;
    events_of(client).push(message_for(client, RDMA_CM_EVENT_ESTABLISHED, *conn_param, reply_data_bytes));
    server.now = stage::accepted;
    if (!std::exchange(host().next.loses_ready_to_use, false)) { establish(server); }
    return ends(0);
}

int rdma_notify(rdma_cm_id* id, ibv_event_type /*event*/) {
    if (of(id).now != stage::accepted) { return ends(EISCONN); }
    establish(of(id));
    return ends(0);
}

int rdma_reject(rdma_cm_id* id, const void* /*private_data*/, std::uint8_t /*private_data_len*/) {
    if (of(id).now != stage::requested) { return ends(EINVAL); }
    part(of(id));
    return ends(0);
}

int rdma_disconnect(rdma_cm_id* id) {
    if (id->qp != nullptr) { to_error_state(qp_of(of(id))); }
    if (of(id).now != stage::connected && of(id).now != stage::accepted) { return ends(EINVAL); }
    part(of(id));
    return ends(0);
}
