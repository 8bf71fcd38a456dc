#include "transport/rpc/service_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace rpcrdma::detail {

void service_table::add(std::uint32_t program, std::uint32_t version, request_handler handler) {
    if (!handler) { throw std::invalid_argument{"rpcrdma: the handler is empty"}; }
    if (const request_handler* found = find(program, version); found != nullptr && found != &others_) {
        throw std::invalid_argument{
            fmt::format("rpcrdma: version {} of program {} is served already", version, program)};
    }
    services_.push_back({program, version, std::move(handler)});
}

void service_table::add_others(request_handler handler) {
    if (!handler || others_) { throw std::invalid_argument{"rpcrdma: the handler is empty, or there is one already"}; }
    others_ = std::move(handler);
}

std::optional<version_range> service_table::versions_of(std::uint32_t program) const noexcept {
    std::optional<version_range> range;
    for (const service& each : services_) {
        if (each.program != program) { continue; }
        const version_range so_far = range.value_or(version_range{each.version, each.version});
        range = {std::min(so_far.low, each.version), std::max(so_far.high, each.version)};
    }
    return range;
}

}  // namespace rpcrdma::detail
