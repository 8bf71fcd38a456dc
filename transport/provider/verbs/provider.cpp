#include "transport/provider/verbs/connection.hpp"
#include "transport/provider/verbs/listener.hpp"

namespace rpcrdma::detail {
namespace verbs {
namespace {

class device_provider final : public provider {
public:
    explicit device_provider(const connection_options& options) : shared_{std::make_shared<shared_state>(options)} {}

    [[nodiscard]] std::unique_ptr<queue_pair> connect(loop& event_loop, const rail& ends,
                                                      queue_pair::observer& events) override {
        return std::make_unique<connection>(event_loop, events, shared_, ends);
    }

    [[nodiscard]] result<std::unique_ptr<listener>> listen(const socket_address& local) override {
        return make_listener(shared_, local);
    }
    [[nodiscard]] std::size_t pinned_bytes() const noexcept override { return shared_->pinned_bytes(); }
    [[nodiscard]] std::uint64_t device_events() const noexcept override { return shared_->events()->count(); }

private:
    std::shared_ptr<shared_state> shared_;
};

}  // namespace
}  // namespace verbs

std::unique_ptr<provider> make_verbs_provider(const connection_options& options) {
    return std::make_unique<verbs::device_provider>(options);
}

}  // namespace rpcrdma::detail
