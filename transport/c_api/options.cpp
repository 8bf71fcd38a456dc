#include "transport/c_api/options.hpp"

#include "transport/c_api/handles.hpp"
#include "transport/support/option_checks.hpp"

using namespace rpcrdma::detail::c;

namespace {

bool is_known(int name) noexcept {
    return (name >= RPCRDMA_OPT_CREDITS && name <= RPCRDMA_OPT_DEVICE_EVENTS) ||
           (name >= RPCRDMA_OPT_CALL_TIMEOUT_MS && name <= RPCRDMA_OPT_WEAKEST_CALLBACK) ||
           (name >= RPCRDMA_OPT_MAX_CONNECTIONS && name <= RPCRDMA_OPT_MAX_CONTEXT_LIFETIME_S);
}

void add_item(std::vector<std::size_t>& items, std::size_t offset) {
    require(items.size() < rpcrdma::max_eligible_results, "a binding has at most 4 items each way");
    items.push_back(offset);
}

}  // namespace

rpcrdma::connection_options rpcrdma_options::connection() const {
    rpcrdma::connection_options chosen{.log = log};
    read(RPCRDMA_OPT_CREDITS, chosen.credits, "credits");
    read(RPCRDMA_OPT_INLINE_SEND_BYTES, chosen.inline_send_bytes, "inline_send_bytes");
    read(RPCRDMA_OPT_INLINE_RECEIVE_BYTES, chosen.inline_receive_bytes, "inline_receive_bytes");
    read(RPCRDMA_OPT_MAX_INLINE_DATA, chosen.max_inline_data, "max_inline_data");
    read(RPCRDMA_OPT_MAX_MESSAGE_BYTES, chosen.max_message_bytes, "max_message_bytes");
    read(RPCRDMA_OPT_MAX_POOL_BYTES, chosen.max_pool_bytes, "max_pool_bytes");
    read(RPCRDMA_OPT_MAX_PINNED_BYTES, chosen.max_pinned_bytes, "max_pinned_bytes");
    read(RPCRDMA_OPT_REMOTE_INVALIDATION, chosen.remote_invalidation, "remote_invalidation");
    read(RPCRDMA_OPT_CRC, chosen.crc, "crc");
    read(RPCRDMA_OPT_BUSY_POLL_US, chosen.busy_poll, "busy_poll");
    read(RPCRDMA_OPT_CONNECT_TIMEOUT_MS, chosen.connect_timeout, "connect_timeout");
    read(RPCRDMA_OPT_REVERSE_CREDITS, chosen.reverse_credits, "reverse_credits");
    read(RPCRDMA_OPT_STALL_TIMEOUT_MS, chosen.stall_timeout, "stall_timeout");
    read(RPCRDMA_OPT_RECEIVE_BATCH, chosen.receive_batch, "receive_batch");
    chosen.strategy = static_cast<rpcrdma::registration>(number(RPCRDMA_OPT_STRATEGY, 0, 3, "strategy"));
    read(RPCRDMA_OPT_COPY_THRESHOLD, chosen.copy_threshold, "copy_threshold");

    rpcrdma::fabric_options& fabric = chosen.fabric;
    if (numbers.contains(RPCRDMA_OPT_TRAFFIC_CLASS)) {
        read(RPCRDMA_OPT_TRAFFIC_CLASS, fabric.traffic_class.emplace(), "traffic_class");
    }
    read(RPCRDMA_OPT_ACK_TIMEOUT_US, fabric.ack_timeout, "ack_timeout");
    read(RPCRDMA_OPT_RETRIES, fabric.retries, "retries");
    read(RPCRDMA_OPT_RNR_RETRIES, fabric.rnr_retries, "rnr_retries");
    read(RPCRDMA_OPT_READ_DEPTH, fabric.read_depth, "read_depth");
    read(RPCRDMA_OPT_RELAXED_ORDERING, fabric.relaxed_ordering, "relaxed_ordering");
    read(RPCRDMA_OPT_HUGE_PAGES, fabric.huge_pages, "huge_pages");
    read(RPCRDMA_OPT_DEVICE_EVENTS, fabric.device_events, "device_events");
    return chosen;
}

std::uint64_t rpcrdma_options::number(rpcrdma_option name, std::uint64_t otherwise, std::uint64_t most,
                                      const char* called) const {
    const auto found = numbers.find(name);
    if (found == numbers.end()) { return otherwise; }
    rpcrdma::detail::check_limit(found->second <= most, called);
    return found->second;
}

int rpcrdma_options_new(rpcrdma_options** made) {
    return guarded([&] { *made = new rpcrdma_options; });
}

void rpcrdma_options_free(rpcrdma_options* options) { delete options; }

int rpcrdma_options_set(rpcrdma_options* options, rpcrdma_option name, uint64_t value) {
    return guarded([&] {
        require(is_known(name), "there is no such option");
        options->numbers[name] = value;
    });
}

int rpcrdma_options_add_source(rpcrdma_options* options, const char* host) {
    return guarded([&] {
        require(host != nullptr, "the host is NULL");
        options->sources.emplace_back(host);
    });
}

int rpcrdma_options_add_server(rpcrdma_options* options, const char* url) {
    return guarded([&] { options->further_servers.push_back(address_of(url)); });
}

int rpcrdma_options_set_log(rpcrdma_options* options, void (*log)(rpcrdma_log_level, const char*, void*), void* user) {
    return guarded([&] {
        require(log != nullptr, "the callback is NULL");
        options->log = [log, user](rpcrdma::log_level level, std::string_view line) {
            log(static_cast<rpcrdma_log_level>(level), std::string{line}.c_str(), user);
        };
    });
}

int rpcrdma_options_set_admit(rpcrdma_options* options, bool (*admit)(const rpcrdma_connection*, void*), void* user) {
    return guarded([&] {
        require(admit != nullptr, "the callback is NULL");
        options->admit = [admit, user](const rpcrdma::connection_info& info) { return admit(view_of(info), user); };
    });
}

int rpcrdma_bind_argument(rpcrdma_options* options, uint32_t program, uint32_t version, uint32_t procedure,
                          size_t offset) {
    return guarded([&] { add_item(options->bindings[{program, version, procedure}].arguments, offset); });
}

int rpcrdma_bind_result(rpcrdma_options* options, uint32_t program, uint32_t version, uint32_t procedure,
                        size_t offset) {
    return guarded([&] { add_item(options->bindings[{program, version, procedure}].results, offset); });
}

int rpcrdma_bind_bound(rpcrdma_options* options, uint32_t program, uint32_t version, uint32_t procedure,
                       rpcrdma_bound bound) {
    return guarded([&] { options->bindings[{program, version, procedure}].bound = bound; });
}

int rpcrdma_bind_cached(rpcrdma_options* options, uint32_t program, uint32_t version, uint32_t procedure) {
    return guarded([&] { options->cached.insert({program, version, procedure}); });
}
