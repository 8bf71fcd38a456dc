#pragma once

#include "main_loop.hpp"
#include "report.hpp"

#include <rpcrdma/client.hpp>

namespace rpcping {

/// Whether an interrupt ends a wait. One that goes on ends by --timeout at the latest.
enum class on_interrupt : std::uint8_t { give_up, go_on };

/// The main thread's client, for the calls that come before and after the timed ones. A wait that is given up throws
/// run_failure, and leaves its call under way.
class caller {
public:
    /// It is empty until the call has ended.
    template <class Results>
    using pending = std::shared_ptr<std::optional<rpcrdma::reply<Results>>>;

    /// The most calls that are worth starting at once.
    static constexpr std::uint32_t window = 16;

    /// `identity` gives the credential or the security, and the kind of port. NFS and MOUNT both have version 3.
    caller(main_loop& loop, const call_settings& settings, const rpcrdma::address& server, std::uint32_t program,
           rpcrdma::client_options identity)
        : loop_{loop},
          settings_{settings},
          client_{loop.executor(), server, program, 3, options_of(settings, std::move(identity))} {}

    [[nodiscard]] std::error_code connect() {
        const auto ended = std::make_shared<std::optional<std::error_code>>();
        client_.async_connect([ended](std::error_code error) { *ended = error; });
        return wait(ended);
    }

    /// A call whose connection is lost is sent again, unless `resend` is false.
    template <class Arguments, class Results>
    [[nodiscard]] pending<Results> start(const rpcrdma::procedure<Arguments, Results>& called,
                                         std::type_identity_t<Arguments> arguments, bool resend = true) {
        auto ended = std::make_shared<std::optional<rpcrdma::reply<Results>>>();
        client_.async_call(called, std::move(arguments), {.resend = resend},
                           [ended](std::error_code, rpcrdma::reply<Results> reply) { *ended = std::move(reply); });
        return ended;
    }

    template <class Ending>
    Ending wait(const std::shared_ptr<std::optional<Ending>>& ended, on_interrupt choice = on_interrupt::give_up) {
        const auto is_given_up = [&] { return choice == on_interrupt::give_up && loop_.is_interrupted(); };
        loop_.run_until([&] { return ended->has_value() || is_given_up(); });
        if (is_given_up()) { throw run_failure{interruption()}; }
        return std::move(*ended).value();
    }

    /// Throws run_failure if the call has failed.
    template <class Results>
    [[nodiscard]] Results results_of(rpcrdma::reply<Results> reply) const {
        if (!reply) { throw run_failure{diagnose(settings_, reply.error(), reply.header(), client_.last_failure())}; }
        return std::move(*reply);
    }

    template <class Arguments, class Results>
    Results operator()(const rpcrdma::procedure<Arguments, Results>& called, std::type_identity_t<Arguments> arguments,
                       on_interrupt choice = on_interrupt::give_up) {
        return results_of(wait(start(called, std::move(arguments)), choice));
    }

    [[nodiscard]] std::optional<rpcrdma::connection_info> connection() const { return client_.connection(); }

private:
    /// It stays open beside the workers, so it locks little memory and takes no core.
    static rpcrdma::client_options options_of(const call_settings& settings, rpcrdma::client_options options) {
        options.connection = settings.connection;
        options.connection.credits = std::min(options.connection.credits, window);
        options.connection.busy_poll = {};
        options.call_timeout = settings.timeout;
        if (!settings.sources.empty()) { options.sources = {settings.sources.front()}; }
        return options;
    }

    main_loop& loop_;
    const call_settings& settings_;
    rpcrdma::client client_;
};

}  // namespace rpcping
