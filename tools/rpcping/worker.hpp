#pragma once

#include "report.hpp"

#include <rpcrdma/client.hpp>

#include <boost/asio/io_context.hpp>

#include <atomic>

namespace rpcping {

/// One thread's connections. It keeps calls under way, times them, and stops at its first failure. A derived class
/// says what the calls are.
class worker {
public:
    worker(const worker&) = delete;
    worker& operator=(const worker&) = delete;
    virtual ~worker() = default;

    /// Returns when the last call has ended.
    [[nodiscard]] outcome run();
    /// These three are safe from any thread. Calls that stop() cuts short count for nothing.
    void stop();
    /// Makes run() return at once, and needs no memory to do so.
    void abandon() noexcept { io_.stop(); }
    [[nodiscard]] std::uint64_t calls_answered() const noexcept { return answered_.load(std::memory_order_relaxed); }

protected:
    using clock = std::chrono::steady_clock;

    /// `identity` gives the credential and the kind of port. The settings give the other options.
    worker(const call_settings& settings, const rpcrdma::client_options& identity);

    /// Leads to one on_ended(), which is never inside this function.
    virtual void start_call(std::uint32_t serial, clock::time_point now) = 0;
    void on_ended(clock::time_point start, std::optional<failure> failed);

    /// Makes a call that ends with its reply. `check(results)` returns what is wrong with them, if anything.
    template <class Arguments, class Results, class Check>
    void call(const rpcrdma::procedure<Arguments, Results>& called, Arguments arguments, clock::time_point start,
              Check check) {
        send(called, std::move(arguments), check,
             [this, start](std::optional<failure>&& failed) { on_ended(start, std::move(failed)); });
    }

    /// Gives `then` the call's failure, or else what `check` has returned.
    template <class Arguments, class Results, class Check, class Then>
    void send(rpcrdma::procedure<Arguments, Results> called, Arguments&& arguments, Check check, Then then) {
        // With several rails, a call that is lost with one goes on another.
        called.idempotent = has_rails_;
        client_.async_call(called, std::forward<Arguments>(arguments),
                           [this, check, then](boost::system::error_code error, rpcrdma::reply<Results> reply) {
                               or_give_up([&] {
                                   auto failed =
                                       error ? diagnose(settings_, error, reply.header(), client_.last_failure())
                                             : check(*reply);
                                   reply = {};  // The next call can have its buffer.
                                   then(std::move(failed));
                               });
                           });
    }

    [[nodiscard]] const call_settings& settings() const noexcept { return settings_; }
    [[nodiscard]] static failure wrong_data(std::string message) { return {"verify", std::move(message)}; }

private:
    /// The client only logs what a completion throws, and the calls that were to follow would be awaited for ever.
    template <class Step>
    void or_give_up(Step step) noexcept {
        try {
            step();
        } catch (...) {
            thrown_ = std::current_exception();
            io_.stop();
        }
    }
    void on_connected(std::error_code error);
    void go_on(clock::time_point now);
    void note_failure(failure failed);

    const call_settings& settings_;
    bool has_rails_;
    boost::asio::io_context io_{1};
    rpcrdma::client client_;
    outcome seen_;
    std::uint64_t started_ = 0;
    std::uint32_t under_way_ = 0;
    bool stopped_ = false;
    std::exception_ptr thrown_;
    std::atomic<std::uint64_t> answered_ = 0;
};

}  // namespace rpcping
