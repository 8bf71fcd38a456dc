#pragma once
/// Adapts Asio's completion handlers to the library. Applications do not use this header.

#include <rpcrdma/detail/call.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/append.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/system/error_code.hpp>
#include <boost/version.hpp>

#include <concepts>
#include <optional>
#include <system_error>

/// Executors cross into the library, so a program with another Boost than the library's must fail to link. The
/// name of the symbol that it misses tells its own version.
#define RPCRDMA_SAME_BOOST [[gnu::abi_tag("boost_" BOOST_LIB_VERSION)]]

namespace rpcrdma::detail {

/// A handler that takes whichever executor it is offered has none of its own.
template <class Handler>
concept without_executor = std::same_as<boost::asio::associated_executor_t<Handler, boost::asio::system_executor>,
                                        boost::asio::system_executor> &&
                           std::same_as<boost::asio::associated_executor_t<Handler, boost::asio::any_io_executor>,
                                        boost::asio::any_io_executor>;

inline boost::system::error_code to_boost(std::error_code error) noexcept {
    if (!error) { return {}; }
    if (error == std::errc::operation_canceled) { return boost::asio::error::operation_aborted; }
    if (error.category() == std::system_category()) { return {error.value(), boost::system::system_category()}; }
    if (error.category() == std::generic_category()) { return {error.value(), boost::system::generic_category()}; }
    return error;
}

/// Passes a result, which arises on `io_executor`, to a completion handler on its own executor. Where that is
/// `io_executor`, which is the rule, it costs a plain call.
template <class Handler>
class asio_receiver {
public:
    asio_receiver(Handler handler, const boost::asio::any_io_executor& io_executor) : handler_{std::move(handler)} {
        if constexpr (!without_executor<Handler>) {
            const auto& own = boost::asio::get_associated_executor(handler_, io_executor);
            if constexpr (std::same_as<executor, boost::asio::any_io_executor>) {
                if (own == io_executor) { return; }
            }
            elsewhere_.emplace(own);
        }
    }

    void allow(const call_canceller& cancel) {
        auto slot = boost::asio::get_associated_cancellation_slot(handler_);
        if (!slot.is_connected()) { return; }
        slot.assign([cancel](boost::asio::cancellation_type kind) {
            using boost::asio::cancellation_type;
            if (kind != cancellation_type::none) {
                cancel((kind & cancellation_type::terminal) != cancellation_type::none);
            }
        });
    }

    template <class... Results>
    void operator()(std::error_code error, Results&&... results) {
        boost::asio::get_associated_cancellation_slot(handler_).clear();
        if constexpr (!without_executor<Handler>) {
            if (elsewhere_) {
                boost::asio::dispatch(
                    elsewhere_->get_executor(),
                    boost::asio::append(std::move(handler_), to_boost(error), std::forward<Results>(results)...));
                return;
            }
        }
        std::move(handler_)(to_boost(error), std::forward<Results>(results)...);
    }

private:
    using executor = boost::asio::associated_executor_t<Handler, boost::asio::any_io_executor>;
    struct nowhere {};

    Handler handler_;
    [[no_unique_address]] std::conditional_t<without_executor<Handler>, nowhere,
                                             std::optional<boost::asio::executor_work_guard<executor>>> elsewhere_;
};

/// Returns a function for any thread to call once, which posts its arguments to the handler on the handler's executor.
template <class Handler>
auto posting_receiver(Handler handler, const boost::asio::any_io_executor& io_executor) {
    auto work = boost::asio::make_work_guard(handler, io_executor);
    return [work, held = std::make_shared<Handler>(std::move(handler))](std::error_code error, auto... results) {
        boost::asio::post(work.get_executor(),
                          boost::asio::append(std::move(*held), to_boost(error), std::move(results)...));
    };
}

}  // namespace rpcrdma::detail
