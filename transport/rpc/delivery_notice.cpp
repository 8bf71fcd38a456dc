#include "transport/rpc/delivery_notice.hpp"

#include "transport/rpc/mailbox.hpp"
#include "transport/support/log.hpp"

namespace rpcrdma::detail {

delivery_notice::~delivery_notice() {
    static constexpr const char* name = "the receiver of a delivery";
    const log_sink nowhere;  // The log may have gone with the connection.
    try {
        mailbox_->visit(
            [then = then_, kept = user_data_, outcome = outcome_, nowhere](const mailbox::connection* open) {
                run_callback(open != nullptr ? open->sink() : nowhere, name, [&] { then(outcome); });
            });
    } catch (...) {
        run_callback(nowhere, name, [&] { then_(outcome_); });
    }
}

}  // namespace rpcrdma::detail
