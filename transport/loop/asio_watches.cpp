/// Asio may run a handler after its watch has gone, so each handler holds what it touches by shared pointer, and the
/// watches that callers own are handles that switch that state off.

#include "transport/loop/asio_watches.hpp"

#include "transport/loop/handler_memory.hpp"
#include "transport/loop/poll_set.hpp"
#include "transport/support/guard.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/core/noncopyable.hpp>

namespace rpcrdma::detail {
namespace {

namespace asio = boost::asio;

constexpr std::size_t max_direct_watches = 8;

class direct_watch final : public watch, boost::noncopyable {
public:
    direct_watch(const asio::any_io_executor& executor, int descriptor, std::function<void(readiness)> on_ready,
                 std::shared_ptr<std::size_t> count)
        : descriptor_{descriptor},
          stream_{executor},
          state_{std::make_shared<state>(std::move(on_ready))},
          count_{std::move(count)} {
        ++*count_;
    }
    ~direct_watch() override {
        cancel();
        --*count_;
    }

    void wait(readiness wanted) override {
        if (state_->waiting(wanted)) { return; }
        forget_old_writes(wanted);
        if (!stream_.is_open()) {
            boost::system::error_code error;
            // A valid descriptor is refused only when the kernel is short of memory or of watches.
            if (stream_.assign(descriptor_, error)) { throw_shortage(error.value()); }
        }
        using asio::posix::descriptor_base;
        auto handler = [shared = state_, generation = state_->generation, wanted](boost::system::error_code) {
            if (generation != shared->generation) { return; }
            shared->waiting(wanted) = false;
            shared->on_ready(wanted);
        };
        stream_.async_wait(wanted == readiness::readable ? descriptor_base::wait_read : descriptor_base::wait_write,
                           state_->memory_for(wanted).hold(std::move(handler)));
        state_->waiting(wanted) = true;
    }

    void cancel() noexcept override {
        if (!stream_.is_open()) { return; }
        ++state_->generation;
        state_->waits = {};
        reads_since_write_.reset();
        stream_.release();
    }

private:
    /// After one wait to write, as for a connect, Asio asks for that event for good, and each wait to read then wakes
    /// the loop once for nothing. Registering the descriptor anew ends that.
    void forget_old_writes(readiness wanted) noexcept {
        constexpr int patience = 16;
        if (wanted == readiness::writable) {
            reads_since_write_ = 0;
        } else if (reads_since_write_ && !state_->waiting(readiness::writable)) {
            ++*reads_since_write_;
            if (reads_since_write_ == patience) { cancel(); }
        }
    }

    struct state {
        explicit state(std::function<void(readiness)> callback) : on_ready{std::move(callback)} {}

        bool& waiting(readiness wanted) noexcept { return waits[static_cast<std::size_t>(wanted)]; }
        /// A cancelled wait keeps its memory until Asio has run its handler, so the generations take turns.
        handler_memory& memory_for(readiness wanted) noexcept {
            return memory[generation % memory.size()][static_cast<std::size_t>(wanted)];
        }

        std::function<void(readiness)> on_ready;
        std::array<bool, 2> waits{};
        std::array<std::array<handler_memory, 2>, 2> memory;
        std::uint64_t generation = 0;  // A wait that began in another generation has been cancelled.
    };

    int descriptor_;
    asio::posix::stream_descriptor stream_;
    std::shared_ptr<state> state_;
    std::shared_ptr<std::size_t> count_;
    std::optional<int> reads_since_write_;
};

}  // namespace

/// A poll_set for which Asio waits. Its members own it.
class asio_watches::group : public std::enable_shared_from_this<group> {
public:
    class member final : public watch {
    public:
        member(std::shared_ptr<group> joined, int descriptor, std::function<void(readiness)> on_ready)
            : group_{std::move(joined)}, inner_{group_->set_.make_watch(descriptor, std::move(on_ready))} {}

        void wait(readiness state) override { inner_->wait(state); }
        void cancel() noexcept override { inner_->cancel(); }

    private:
        std::shared_ptr<group> group_;
        std::unique_ptr<watch> inner_;
    };

    void start(const asio::any_io_executor& executor, std::shared_ptr<std::size_t> count) {
        const auto on_ready = [this](readiness) { shared_from_this()->run(); };
        watch_.emplace(executor, set_.descriptor(), on_ready, std::move(count));
        watch_->wait(readiness::readable);
    }

private:
    void run() {
        try {
            set_.run(0);
        } catch (...) {
            watch_->wait(readiness::readable);
            throw;
        }
        watch_->wait(readiness::readable);
    }

    poll_set set_;
    std::optional<direct_watch> watch_;
};

std::unique_ptr<watch> asio_watches::make(const asio::any_io_executor& executor, int descriptor,
                                          std::function<void(readiness)> on_ready) {
    if (*direct_watches_ < max_direct_watches) {
        return std::make_unique<direct_watch>(executor, descriptor, std::move(on_ready), direct_watches_);
    }
    std::shared_ptr<group> joined = group_.lock();
    if (!joined) {
        try {
            joined = std::make_shared<group>();
        } catch (const std::system_error& thrown) { throw_shortage(thrown.code().value()); }
        joined->start(executor, direct_watches_);
        group_ = joined;
    }
    return std::make_unique<group::member>(std::move(joined), descriptor, std::move(on_ready));
}

}  // namespace rpcrdma::detail
