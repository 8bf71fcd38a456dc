#pragma once

#include "nfs_tree.hpp"

namespace conform::clients {

/// What running a call has shown of its arguments.
struct parsed_arguments {
    /// False for a program, version, procedure or flavor that we do not serve.
    bool are_known = false;
    bool are_garbage = false;
    std::vector<eligible_item> items = {};
    std::size_t unread_bytes = 0;
};

/// Runs the RPC message (RFC 5531) of `made`, which has at least an XID, and fills in the rest of it.
parsed_arguments dispatch(call& made, nfs_tree& tree);

}  // namespace conform::clients
