#include "transport/provider/verbs/credentials.hpp"

#include <rpcrdma/error.hpp>

#include <boost/container/static_vector.hpp>

#include <unistd.h>

#include <cerrno>
#include <mutex>

namespace rpcrdma::detail::verbs {

/// The kernel checks the credentials before it finds that the command is too short.
bool takes_commands(int descriptor) noexcept { return ::write(descriptor, "", 0) == 0 || errno != EACCES; }

std::error_code renew_context(rdma_cm_id& id) {
    // A setuid() gives each thread that is running credentials of its own.
    static boost::container::static_vector<ibv_context*, 64> renewed;
    static std::mutex mutex;

    if (takes_commands(id.verbs->cmd_fd)) { return {}; }
    const std::lock_guard lock{mutex};
    for (ibv_context* each : renewed) {
        if (each->device == id.verbs->device && takes_commands(each->cmd_fd)) {
            id.verbs = each;
            return {};
        }
    }
    if (renewed.size() == renewed.capacity()) { return errc::process_changed; }
    ibv_context* const fresh = ::ibv_open_device(id.verbs->device);
    if (fresh == nullptr) { return last_error(); }
    renewed.push_back(fresh);
    id.verbs = fresh;
    return {};
}

}  // namespace rpcrdma::detail::verbs
