/// Asio may run a handler after its object has gone, so every handler holds what it touches by shared pointer.

#include "transport/loop/asio_loop.hpp"

#include "transport/loop/asio_watches.hpp"
#include "transport/loop/basic_loop.hpp"
#include "transport/loop/context_local.hpp"
#include "transport/loop/handler_memory.hpp"
#include "transport/loop/helper_thread.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <thread>

namespace rpcrdma::detail {
namespace {

namespace asio = boost::asio;
using plain_executor = asio::io_context::executor_type;

class asio_loop final : public basic_loop, public std::enable_shared_from_this<asio_loop> {
public:
    explicit asio_loop(asio::any_io_executor executor)
        : executor_{std::move(executor)},
          plain_{executor_.target_type() == typeid(plain_executor) ? executor_.target<plain_executor>() : nullptr},
          clock_{executor_},
          helper_{[this](const std::function<void()>& done) { post_weakly(done); }} {
        // Asio's queue of timers grows at its first wait, which had better not be when memory has run out.
        asio::steady_timer{executor_, time_point::max()}.async_wait([](boost::system::error_code /*cancelled*/) {});
    }

    [[nodiscard]] std::unique_ptr<watch> make_watch(int descriptor, std::function<void(readiness)> on_ready) override {
        if (!watches_) { watches_ = share<asio_watches>(); }
        return watches_->make(executor_, descriptor,
                              [self = shared_from_this(), on_ready = std::move(on_ready)](readiness state) {
                                  self->enter([&] { on_ready(state); });
                              });
    }

    [[nodiscard]] scratch_blocks& scratch() override {
        if (!shared_scratch_) { shared_scratch_ = share<scratch_blocks>(); }
        return *shared_scratch_;
    }

    void post(std::function<void()> work) override {
        asio::post(executor_, [self = shared_from_this(), work = std::move(work)] { self->enter(work); });
    }

    void run_blocking(std::function<void()> work, std::function<void()> done) override {
        // The guard is made first, because a job that has started cannot be taken back.
        asio::executor_work_guard<asio::any_io_executor> awaiting{executor_};
        helper_.run(std::move(work), [this, done = std::move(done)] {
            --blocking_jobs_;
            if (blocking_jobs_ == 0) { awaiting_helper_.reset(); }
            done();
        });
        ++blocking_jobs_;
        if (blocking_jobs_ == 1) { awaiting_helper_.emplace(std::move(awaiting)); }
    }

private:
    /// Each client has a loop, and a process may have thousands. Only on a plain executor is it certain that they all
    /// run on one thread.
    template <class Shared>
    [[nodiscard]] std::shared_ptr<Shared> share() const {
        return plain_ != nullptr ? context_local<Shared>::of(plain_->context()) : std::make_shared<Shared>();
    }

    void request_turn() noexcept override {
        if (turn_requested_) { return; }
        try {
            auto turn = [self = shared_from_this()] {
                self->turn_requested_ = false;
                self->enter([&] {
                    if (self->clock_failed_) {
                        self->clock_failed_ = false;
                        self->run_timers();
                    }
                    self->run_yielded();
                });
            };
            // An executor whose type is erased ignores a handler's memory.
            if (plain_ != nullptr) {
                asio::post(*plain_, post_memory_.hold(std::move(turn)));
            } else {
                asio::post(executor_, std::move(turn));
            }
            turn_requested_ = true;
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the end of the next turn tries again.
        }
    }

    /// A wait that would end too late is cancelled, and its handler starts the next.
    void set_clock(std::optional<time_point> when) noexcept override {
        try {
            if (clock_due_ && (!when || *when < *clock_due_)) {
                clock_due_ = time_point::min();
                clock_.cancel();
            } else if (!clock_due_ && when) {
                clock_.expires_at(*when);
                clock_.async_wait(clock_memory_.hold([self = shared_from_this()](boost::system::error_code) {
                    self->clock_due_.reset();
                    self->enter([&] { self->run_timers(); });
                }));
                clock_due_ = when;
            }
        } catch (const std::exception&) {
            // With no timer to wake it, the loop must look again by itself. The pause keeps that from being a spin.
            std::this_thread::sleep_for(std::chrono::milliseconds{1});
            clock_failed_ = true;
            request_turn();
        }
    }

    [[nodiscard]] bool runs_here() const noexcept override {
        return plain_ != nullptr && plain_->running_in_this_thread();
    }

    /// Posts for the helper thread, which must not end up as the loop's last owner.
    void post_weakly(std::function<void()> work) {
        asio::post(executor_, [weak = weak_from_this(), work = std::move(work)] {
            if (const auto self = weak.lock()) { self->enter(work); }
        });
    }

    asio::any_io_executor executor_;
    const plain_executor* plain_;  // It is null for a strand or the like.
    std::shared_ptr<asio_watches> watches_;
    std::shared_ptr<scratch_blocks> shared_scratch_;
    handler_memory post_memory_;
    bool turn_requested_ = false;

    handler_memory clock_memory_;
    asio::steady_timer clock_;
    std::optional<time_point> clock_due_;  // It is set while a wait is pending.
    bool clock_failed_ = false;

    /// This is held here and not by the job, which may outlive the executor's context.
    std::optional<asio::executor_work_guard<asio::any_io_executor>> awaiting_helper_;
    std::size_t blocking_jobs_ = 0;
    helper_thread helper_;  // It is declared last, so that it stops posting first.
};

}  // namespace

std::shared_ptr<loop> make_asio_loop(asio::any_io_executor executor) {
    return std::make_shared<asio_loop>(std::move(executor));
}

}  // namespace rpcrdma::detail
