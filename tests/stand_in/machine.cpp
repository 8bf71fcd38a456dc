#include "tests/stand_in/machine.hpp"

#include <boost/core/demangle.hpp>

namespace stand_in {
namespace {

machine* the_machine = nullptr;

}  // namespace

machine::machine() { the_machine = this; }

machine::~machine() {
    for (const device_context* each : all<device_context>()) { ::close(each->cmd_fd); }
    the_machine = nullptr;
}

machine& machine::current() { return *the_machine; }

card& machine::add_card(const profile& rules, const std::string& address) {
    const std::string name = rules.name + "_" + std::to_string(cards.size());
    card& added = cards.emplace_back();
    name.copy(std::begin(added.name), sizeof added.name - 1);
    added.transport_type = rules.protocol == wire::iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
    added.rules = rules;
    added.address = socket_address::numeric(address, 0).value();
    added.shared = open(added);
    return added;
}

void machine::remove(card& gone) const {
    gone.is_removed = true;
    gone.shared->events.push({.element = {}, .event_type = IBV_EVENT_DEVICE_FATAL});
    for (queue_pair* each : all<queue_pair>()) {
        if (&card_of(each->context) == &gone) { to_error_state(*each); }
    }
    for (cm_id* each : all<cm_id>()) {
        if (each->on == &gone) { tell(*each, RDMA_CM_EVENT_DEVICE_REMOVAL); }
    }
}

void machine::set_link(card& changed, bool is_up) {
    changed.is_up = is_up;
    changed.shared->events.push(
        {.element = {.port_num = 1}, .event_type = is_up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR});
    hold(is_holding);
}

void machine::change_address(const card& changed) const {
    for (cm_id* each : all<cm_id>()) {
        if (each->on == &changed) { tell(*each, RDMA_CM_EVENT_ADDR_CHANGE); }
    }
}

void machine::fail(queue_pair& failed, ibv_event_type reason) {
    if (failed.state == IBV_QPS_ERR) { return; }
    failed.awaits_event = card_of(failed.context).rules.flushes_at_event;
    static_cast<device_context*>(failed.context)->events.push({.element = {.qp = &failed}, .event_type = reason});
    to_error_state(failed);
}

void machine::hold(bool holds) {
    is_holding = holds;
    for (queue_pair* each : all<queue_pair>()) { run(*each); }
}

std::vector<std::string> machine::complaints() const {
    std::vector<std::string> found = violations_;
    for (const auto& [serial, each] : objects_) {
        const auto is_it = [&held = each.held](const card& device) { return device.shared == held.get(); };
        if (destroys_after_removal && std::ranges::none_of(cards, is_it)) {
            found.push_back("left behind: " + boost::core::demangle(each.type->name()));
        }
    }
    return found;
}

void machine::destroy(const void* object) {
    const std::uint64_t serial = serials_.extract(object).mapped();
    counts.locked_bytes -= objects_.at(serial).locked_bytes;
    objects_.erase(serial);
}

int machine::command(ibv_context* on) {
    ++counts.system_calls;
    return errno = on != nullptr && card_of(on).is_removed ? EIO : 0;
}

int machine::destroying_command(ibv_context* on) {
    const int error = command(on);
    return destroys_after_removal ? 0 : error;
}

bool machine::require(bool holds, const std::string& rule) {
    if (!holds) { violations_.push_back(rule); }
    return holds;
}

device_context* machine::open(card& device) {
    auto* const opened = make<device_context>();
    opened->on = &device;
    opened->device = &device;
    opened->ops = operations();
    opened->cmd_fd = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
    opened->async_fd = opened->events.descriptor();
    opened->num_comp_vectors = 4;
    return opened;
}

}  // namespace stand_in
