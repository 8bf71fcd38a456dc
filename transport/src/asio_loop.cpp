/// Asio may run a handler after its object has gone, so every handler holds what it touches by shared pointer, and
/// the timers and watches that callers own are handles that switch that state off.

#include "transport/src/asio_loop.hpp"

#include "transport/src/helper_thread.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/core/noncopyable.hpp>

#include <array>
#include <optional>

namespace rpcrdma::detail {
namespace {

namespace asio = boost::asio;

/// A trip through Asio costs a system call, so tasks that poll get this many turns for each.
constexpr int turns_per_trip = 8;

class asio_loop final : public loop, public std::enable_shared_from_this<asio_loop> {
public:
    explicit asio_loop(asio::any_io_executor executor)
        : executor_{std::move(executor)},
          helper_{[this](std::function<void()> done) { post_weakly(std::move(done)); }} {}

    [[nodiscard]] time_point now() const noexcept override { return std::chrono::steady_clock::now(); }
    [[nodiscard]] std::unique_ptr<timer> make_timer(std::function<void()> on_expiry) override;
    [[nodiscard]] std::unique_ptr<watch> make_watch(int descriptor, std::function<void(readiness)> on_ready) override;

    void defer(task& work) override {
        if (work.pending()) { return; }
        deferred_.push_back(work);
        if (!in_turn_) { book_trip(); }
    }

    void yield_to(task& work) override {
        if (work.pending()) { return; }
        yielded_.push_back(work);
        if (!in_turn_) { book_trip(); }
    }

    void post(std::function<void()> work) override {
        asio::post(executor_, [self = shared_from_this(), work = std::move(work)] { self->enter(work); });
    }

    void run_blocking(std::function<void()> work, std::function<void()> done) override {
        helper_.run(std::move(work), [this, done = std::move(done)] {
            if (--blocking_jobs_ == 0) { awaiting_helper_.reset(); }
            done();
        });
        if (blocking_jobs_++ == 0) { awaiting_helper_.emplace(executor_); }
    }

    /// Runs a handler of Asio's as a turn.
    template <class Callback>
    void enter(const Callback& callback) {
        in_turn_ = true;
        try {
            callback();
            finish_turn();
        } catch (...) {
            leave();
            throw;
        }
        leave();
    }

    [[nodiscard]] const asio::any_io_executor& executor() const noexcept { return executor_; }

private:
    static void run_all(task_list& tasks, const auto& after_each) {
        while (!tasks.empty()) {
            const task& next = tasks.front();
            tasks.pop_front();
            next.run();
            after_each();
        }
    }

    void finish_turn() {
        run_all(deferred_, [] {});
    }

    void leave() {
        in_turn_ = false;
        if (!deferred_.empty() || !due_.empty() || !yielded_.empty()) { book_trip(); }
    }

    void book_trip() {
        if (trip_booked_) { return; }
        asio::post(executor_, [self = shared_from_this()] {
            self->trip_booked_ = false;
            self->enter([&] { self->run_yielded(); });
        });
        trip_booked_ = true;
    }

    void run_yielded() {
        finish_turn();
        for (int turn = 0; turn < turns_per_trip; ++turn) {
            due_.splice(due_.end(), yielded_);
            run_all(due_, [this] { finish_turn(); });
        }
    }

    /// For the helper thread, which must not end up as the loop's last owner.
    void post_weakly(std::function<void()> work) {
        asio::post(executor_, [weak = weak_from_this(), work = std::move(work)] {
            if (const auto self = weak.lock()) { self->enter(work); }
        });
    }

    asio::any_io_executor executor_;
    task_list deferred_;
    task_list yielded_;
    task_list due_;
    bool in_turn_ = false;
    bool trip_booked_ = false;
    /// Held here and not by the job, which may outlive the executor's context.
    std::optional<asio::executor_work_guard<asio::any_io_executor>> awaiting_helper_;
    std::size_t blocking_jobs_ = 0;
    helper_thread helper_;  // Last, so that it stops posting first.
};

class asio_timer final : public timer, boost::noncopyable {
public:
    asio_timer(std::shared_ptr<asio_loop> home, std::function<void()> on_expiry)
        : clock_{home->executor()}, state_{std::make_shared<state>(std::move(home), std::move(on_expiry))} {}
    ~asio_timer() override { ++state_->generation; }

    void set(time_point when) override {
        clock_.expires_at(when);
        clock_.async_wait([shared = state_, generation = ++state_->generation](boost::system::error_code) {
            if (generation == shared->generation) { shared->home->enter(shared->on_expiry); }
        });
    }

    void cancel() noexcept override {
        ++state_->generation;
        boost::system::error_code never_set;
        clock_.cancel(never_set);
    }

private:
    struct state {
        state(std::shared_ptr<asio_loop> loop, std::function<void()> callback)
            : home{std::move(loop)}, on_expiry{std::move(callback)} {}

        std::shared_ptr<asio_loop> home;
        std::function<void()> on_expiry;
        std::uint64_t generation = 0;  // A wait that began under another has been cancelled.
    };

    asio::steady_timer clock_;
    std::shared_ptr<state> state_;
};

class asio_watch final : public watch, boost::noncopyable {
public:
    asio_watch(std::shared_ptr<asio_loop> home, int descriptor, std::function<void(readiness)> on_ready)
        : descriptor_{descriptor},
          stream_{home->executor()},
          state_{std::make_shared<state>(std::move(home), std::move(on_ready))} {}
    ~asio_watch() override { cancel(); }

    void wait(readiness wanted) override {
        if (state_->waiting(wanted)) { return; }
        if (!stream_.is_open()) {
            boost::system::error_code error;
            // A valid descriptor is refused only when the kernel is short of memory or of watches.
            if (stream_.assign(descriptor_, error)) { throw std::bad_alloc{}; }
        }
        using asio::posix::descriptor_base;
        stream_.async_wait(wanted == readiness::readable ? descriptor_base::wait_read : descriptor_base::wait_write,
                           [shared = state_, generation = state_->generation, wanted](boost::system::error_code) {
                               if (generation != shared->generation) { return; }
                               shared->waiting(wanted) = false;
                               shared->home->enter([&] { shared->on_ready(wanted); });
                           });
        state_->waiting(wanted) = true;
    }

    void cancel() noexcept override {
        ++state_->generation;
        state_->waits = {};
        if (stream_.is_open()) { stream_.release(); }
    }

private:
    struct state {
        state(std::shared_ptr<asio_loop> loop, std::function<void(readiness)> callback)
            : home{std::move(loop)}, on_ready{std::move(callback)} {}
        bool& waiting(readiness wanted) noexcept { return waits[static_cast<std::size_t>(wanted)]; }

        std::shared_ptr<asio_loop> home;
        std::function<void(readiness)> on_ready;
        std::array<bool, 2> waits{};
        std::uint64_t generation = 0;  // A wait that began under another has been cancelled.
    };

    int descriptor_;
    asio::posix::stream_descriptor stream_;
    std::shared_ptr<state> state_;
};

std::unique_ptr<timer> asio_loop::make_timer(std::function<void()> on_expiry) {
    return std::make_unique<asio_timer>(shared_from_this(), std::move(on_expiry));
}

std::unique_ptr<watch> asio_loop::make_watch(int descriptor, std::function<void(readiness)> on_ready) {
    return std::make_unique<asio_watch>(shared_from_this(), descriptor, std::move(on_ready));
}

}  // namespace

std::shared_ptr<loop> make_asio_loop(asio::any_io_executor executor) {
    return std::make_shared<asio_loop>(std::move(executor));
}

}  // namespace rpcrdma::detail
