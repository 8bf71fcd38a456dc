#include "tests/sim/device_error.hpp"

#include <string>

namespace rpcrdma::sim {
namespace {

class category final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "sim"; }

    [[nodiscard]] std::string message(int code) const override {
        using enum device_errc;
        switch (static_cast<device_errc>(code)) {
        case violation: return "the device was misused; see fabric::violations()";
        case bad_queue_sizes: return "the device cannot make queues of those sizes";
        case injected: return "the test made this step fail";
        case link_cut: return "the test cut the link";
        case no_receive_posted: return "a Send found no Receive posted";
        case send_too_large: return "a Send was larger than the Receive buffer";
        case stale_key: return "a Read or Write named a key that is not open on this connection";
        case wrong_access: return "a Read or Write named a key that does not allow it";
        case out_of_bounds: return "a Read or Write reached outside the exposed memory";
        case cannot_invalidate: return "a Send named a key that cannot be invalidated";
        }
        return "unknown error of the simulated device";
    }
};

}  // namespace

const std::error_category& device_category() noexcept {
    static const category instance;
    return instance;
}

}  // namespace rpcrdma::sim
