#include "waiting_loop.hpp"

#include "transport/loop/asio_loop.hpp"

#include <boost/asio/io_context.hpp>

namespace conform {

namespace detail = rpcrdma::detail;

struct waiting_loop::state {
    boost::asio::io_context io;
    std::shared_ptr<detail::loop> loop = detail::make_asio_loop(io.get_executor());
};

waiting_loop::waiting_loop() : state_{std::make_unique<state>()} {}

waiting_loop::~waiting_loop() = default;

detail::loop& waiting_loop::get() const noexcept { return *state_->loop; }

bool waiting_loop::run_until(const std::function<bool()>& done, detail::duration limit) {
    const auto end = get().now() + limit;
    for (state_->io.restart(); !done() && state_->io.run_one_until(end) > 0;) {}
    return done();
}

}  // namespace conform
