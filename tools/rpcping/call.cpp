/// The calling command: it prepares what the calls need, makes one run or a sweep of them, cleans up, and reports.

#include "nfs_session.hpp"
#include "nfs_worker.hpp"
#include "ping_worker.hpp"
#include "sweep_report.hpp"
#include "tools/common/json.hpp"
#include "tools/common/process.hpp"
#include "tools/common/trouble_log.hpp"
#include "worker_threads.hpp"

#include <rpcrdma/rpcbind.hpp>

#include <fmt/core.h>

namespace rpcping {
namespace {

/// One run is a sweep of one step.
class calling {
public:
    explicit calling(call_settings settings) : settings_{std::move(settings)} {}

    int run() {
        try {
            prepare();
            take_steps();
            if (nfs_ && !failed_ && !loop_.is_interrupted()) { nfs_->commit(); }
        } catch (const run_failure& ended) { failed_ = ended.cause(); }
        if (!failed_ && (steps_.empty() || steps_.front().seen.latencies.size() == 0)) { failed_ = interruption(); }
        if (nfs_) { add_failure(nfs_->clean_up()); }
        return report();
    }

private:
    void prepare() {
        if (settings_.rpcbind) {
            const auto port =
                rpcrdma::rpcbind_look_up(settings_.server, settings_.program, settings_.version, settings_.timeout);
            if (!port) { throw run_failure{diagnose(settings_, port.error(), {}, {})}; }
            settings_.server.port = *port;
        }
        // Until here nothing is left behind, and rpcbind's blocking look-ups would keep a signal waiting.
        if (settings_.nfs) { nfs_.emplace(loop_, settings_); }
        loop_.catch_signals();
        if (nfs_) { nfs_->prepare(settings_); }
    }

    void take_steps() {
        if (settings_.sweep) {
            steps_ = run_sweep(settings_, [this](const call_settings& step) {
                return loop_.is_interrupted() ? outcome{} : measure(step);
            });
        } else {
            steps_.push_back({settings_, measure(settings_)});
        }
        if (!steps_.empty()) { failed_ = steps_.back().seen.first_failure; }
    }

    outcome measure(const call_settings& step) {
        std::vector<std::unique_ptr<worker>> workers(step.threads);
        for (std::uint32_t index = 0; index < step.threads; ++index) {
            if (nfs_) {
                workers[index] = std::make_unique<nfs_worker>(step, nfs_->target(), index);
            } else {
                workers[index] = std::make_unique<ping_worker>(step);
            }
        }
        outcome seen = run_workers(loop_, step, workers);
        if (nfs_) { seen.nfs = nfs_->facts(); }
        return seen;
    }

    /// The first failure keeps its stage, but must not hide that a file stays on the server.
    void add_failure(std::optional<failure> later) {
        if (!later) { return; }
        if (failed_) {
            failed_->message += "; " + later->message;
        } else {
            failed_ = std::move(later);
        }
    }

    [[nodiscard]] std::string summary() const {
        if (settings_.sweep) {
            return settings_.json ? tools::json_text(as_json(*settings_.sweep, steps_, failed_)) + '\n'
                                  : as_curve(steps_, bars_for_locale());
        }
        outcome seen = steps_.empty() ? outcome{} : steps_.front().seen;
        seen.first_failure = failed_;
        if (failed_ && seen.failures == 0 && !loop_.is_interrupted()) { seen.failures = 1; }
        return settings_.json ? tools::json_text(as_json(settings_, seen)) + '\n' : as_text(settings_, seen);
    }

    int report() {
        if (failed_) { failed_->message = tools::with_flags(failed_->message); }
        fmt::print("{}", summary());
        const int write_error = std::fflush(stdout) == 0 ? 0 : errno;
        if (failed_) {
            fmt::print(stderr, "rpcping: {}: {}: {}\n", to_string(settings_.server), failed_->stage, failed_->message);
        }
        if (write_error != 0) {
            throw std::system_error{write_error, std::system_category(), "cannot write the report"};
        }
        return failed_ ? exit_failed : 0;
    }

    call_settings settings_;
    main_loop loop_;
    std::optional<nfs_session> nfs_;
    std::vector<step> steps_;
    std::optional<failure> failed_;
};

}  // namespace

int run_calls(call_settings settings) {
    tools::raise_limits();
    // The calls would go on without a word on the rails that work.
    if (settings.has_rails()) { settings.connection.log = tools::trouble_log("rpcping"); }
    // A line of that log to a closed pipe must not end the process while it has a file on the server.
    if (settings.nfs) { std::signal(SIGPIPE, SIG_IGN); }
    return calling{std::move(settings)}.run();
}

}  // namespace rpcping
