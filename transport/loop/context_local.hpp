#pragma once

#include <boost/asio/execution_context.hpp>

#include <memory>

namespace rpcrdma::detail {

/// The one `Shared` that all clients and servers on a single-threaded context have in common. It may outlive the
/// context.
template <class Shared>
class context_local final : public boost::asio::execution_context::service {
public:
    using key_type = context_local;
    static inline boost::asio::execution_context::id id;

    [[nodiscard]] static std::shared_ptr<Shared> of(boost::asio::execution_context& context) {
        return boost::asio::use_service<context_local>(context).shared_;
    }

    explicit context_local(boost::asio::execution_context& context) : service{context} {}

private:
    void shutdown() override {}

    std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace rpcrdma::detail
