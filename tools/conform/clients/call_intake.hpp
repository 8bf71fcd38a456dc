#pragma once

#include "nfs_tree.hpp"

namespace conform::clients {

/// Takes the next message of `link`, reads its Read chunks and runs it, and judges the form of all that. What cannot
/// be run it answers with RDMA_ERROR and `grant`, and then returns nothing.
std::optional<call> take_call(const std::shared_ptr<connection>& link, nfs_tree& tree, std::uint32_t grant);

}  // namespace conform::clients
