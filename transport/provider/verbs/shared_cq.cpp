#include "transport/provider/verbs/shared_cq.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail::verbs {

result<std::shared_ptr<shared_cq>> shared_cq::create(std::shared_ptr<ibv_comp_channel> channel, std::uint32_t depth,
                                                     unsigned vector) {
    ibv_context* const device = channel->context;
    const auto vectors = static_cast<unsigned>(std::max(device->num_comp_vectors, 1));
    completion_queue_handle handle{
        ::ibv_create_cq(device, static_cast<int>(depth), nullptr, channel.get(), static_cast<int>(vector % vectors))};
    if (!handle) { return last_queue_error(); }
    return std::make_shared<shared_cq>(shared_cq{std::move(channel), std::move(handle), depth, depth});
}

}  // namespace rpcrdma::detail::verbs
