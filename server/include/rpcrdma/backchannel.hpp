#pragma once

#include <rpcrdma/detail/asio_receiver.hpp>
#include <rpcrdma/peer.hpp>

#include <boost/asio/async_result.hpp>

namespace rpcrdma {

/// Calls one program of a client over the client's own connection (RFC 8167). It is safe to use from any thread.
class backchannel {
public:
    using executor_type = boost::asio::any_io_executor;

    /// Handlers that have no executor of their own run on `executor`.
    backchannel(executor_type executor, peer client, std::uint32_t program, std::uint32_t version) noexcept
        : executor_{std::move(executor)}, client_{std::move(client)}, program_{program}, version_{version} {}

    [[nodiscard]] executor_type get_executor() const noexcept { return executor_; }

    /// Works as peer::call() does, but completes with `void(boost::system::error_code, reply<Results>)`, and never
    /// inside this function. It cannot be cancelled.
    template <class Arguments, class Results,
              boost::asio::completion_token_for<void(boost::system::error_code, reply<Results>)> Token>
    auto async_call(const procedure<Arguments, Results>& called, std::type_identity_t<Arguments> arguments,
                    const call_options& options, Token&& token) const {
        return boost::asio::async_initiate<Token, void(boost::system::error_code, reply<Results>)>(
            [self = *this]<class Handler>(Handler handler, const procedure<Arguments, Results>& what,
                                          const Arguments& with, const call_options& how) {
                self.client_.call(self.program_, self.version_, what, with, how,
                                  detail::posting_receiver(std::move(handler), self.executor_));
            },
            token, called, std::move(arguments), options);
    }
    template <class Arguments, class Results,
              boost::asio::completion_token_for<void(boost::system::error_code, reply<Results>)> Token>
    auto async_call(const procedure<Arguments, Results>& called, std::type_identity_t<Arguments> arguments,
                    Token&& token) const {
        return async_call(called, std::move(arguments), call_options{}, std::forward<Token>(token));
    }

private:
    executor_type executor_;
    peer client_;
    std::uint32_t program_;
    std::uint32_t version_;
};

}  // namespace rpcrdma
