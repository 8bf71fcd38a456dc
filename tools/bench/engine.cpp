/// rpcrdma-engine-bench CONNECTIONS DEPTH CALLS: makes NULL calls with AUTH_SYS, as NFS does, on a device that costs
/// nothing, for callgrind.

#include "client/src/client_core.hpp"
#include "free_device.hpp"
#include "server/src/server_core.hpp"
#include "tools/common/input.hpp"
#include "transport/loop/asio_loop.hpp"
#include "workload.hpp"

#include <rpcrdma/detail/asio_receiver.hpp>

#include <boost/asio/io_context.hpp>

namespace bench {
namespace {

using namespace rpcrdma;

constexpr std::uint32_t program = 0x20000001;
constexpr procedure<> null{};

class engine {
public:
    engine(std::size_t connections, std::uint32_t depth, std::uint64_t calls) : left_{calls} {
        const connection_options options{.credits = std::max(depth, connection_options{}.credits)};
        server_.emplace(std::vector{loop_}, devices_, server_options{.connection = options});
        server_->serve(program, 1, [](request call) { call.reply(); });
        const auto bound = server_->listen({transport::verbs, "127.0.0.1"}).value();
        io_.poll();
        const client_options as_user{.connection = options, .credential = make_credential(bench_user()).value()};
        while (clients_.size() < connections) {
            clients_.push_back(std::make_shared<detail::client_core>(loop_, devices_, bound, program, 1, as_user));
            for (std::uint32_t lane = 0; lane < depth; ++lane) { start(clients_.back()->calls()); }
        }
    }

    [[noreturn]] void run() {
        io_.run();
        std::_Exit(1);
    }

private:
    /// What client::async_call() does, which takes no provider.
    void start(detail::requester& calls) {
        const auto then = [this, &calls](boost::system::error_code error, reply<xdr::none> /*nothing*/) {
            if (error || --left_ == 0) { std::_Exit(error ? 1 : 0); }
            start(calls);
        };
        detail::start_call(calls, null, {}, {}, detail::asio_receiver{then, executor_});
    }

    std::uint64_t left_;
    boost::asio::io_context io_{1};
    boost::asio::any_io_executor executor_ = io_.get_executor();
    std::shared_ptr<detail::loop> loop_ = detail::make_asio_loop(executor_);
    detail::providers devices_{make_free_device(), nullptr};
    std::optional<detail::server_core> server_;
    std::vector<std::shared_ptr<detail::client_core>> clients_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
    if (argc != 4) { throw std::invalid_argument{"it takes CONNECTIONS, DEPTH and CALLS"}; }
    bench::engine{tools::parse_count(argv[1], 1, 4096),
                  static_cast<std::uint32_t>(tools::parse_count(argv[2], 1, rpcrdma::max_credits)),
                  tools::parse_count(argv[3], 1, UINT32_MAX)}
        .run();
} catch (const std::exception& failure) {
    std::fprintf(stderr, "rpcrdma-engine-bench: %s\n", failure.what());
    return 1;
}
