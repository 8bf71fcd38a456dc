#pragma once

#include "responder.hpp"

namespace conform::clients {

/// Every check of a client, in the order of the report.
std::vector<rule> all_rules();

struct examination {
    std::vector<finding> findings;
    /// The check in which the client stopped calling. Empty if it stayed to the end.
    std::string_view abandoned_in;
};

/// Makes the checks whose names are selected, on a client that has started its work.
examination examine(responder& server, const std::function<bool(std::string_view)>& selects);

}  // namespace conform::clients
