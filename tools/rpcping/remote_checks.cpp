#include "checks.hpp"
#include "ping_service.hpp"

#include <rpcrdma/client.hpp>

#include <boost/asio/io_context.hpp>
#include <fmt/core.h>

namespace rpcping {
namespace {

namespace xdr = rpcrdma::xdr;
using rpcrdma::counters;
using rpcrdma::errc;

constexpr std::uint32_t nfs_program = 100003;
/// It is many packets, and no whole number of words.
constexpr std::uint32_t data_bytes = 300'001;

/// Most errors name their own cure.
std::string cure_for(std::error_code error) {
    const bool is_turned_away =
        error == std::errc::connection_reset || error == errc::not_iwarp || error == errc::connection_rejected;
    return is_turned_away ? "see the server's log, which may ask for this host in its --allow" : "";
}

class examination {
public:
    explicit examination(const doctor_settings& settings)
        : settings_{settings},
          client_{io_.get_executor(),
                  *settings.server,
                  ping::program,
                  ping::version,
                  {.connection = settings.connection,
                   .call_timeout = settings.connection.connect_timeout,
                   .sources = settings.sources}} {}

    diagnoses run() {
        if (!connect()) { return found_; }
        const std::error_code ping_error = call(ping::null, {}).first;
        if (!ping_error) {
            call_ping();
        } else if (ping_error == errc::program_unavailable) {
            call_nfs();
        } else {
            judge("inline", ping_error, true, {});
        }
        return found_;
    }

    [[nodiscard]] std::string statistics() { return to_json(client_.statistics()); }

private:
    bool connect() {
        std::optional<std::error_code> ended;
        client_.async_connect([&](std::error_code error) { ended = error; });
        while (!ended) { io_.run_one(); }
        const auto info = client_.connection();
        if (!info) {
            const std::error_code cause = client_.last_failure();
            found_.push_back({"connect", verdict::failed,
                              fmt::format("cannot connect to {}: {}", to_string(*settings_.server), cause.message()),
                              cure_for(cause)});
            return false;
        }
        const std::string seen = fmt::format("connected to {} on {}", to_string(info->remote), info->device);
        if (info->verbs_failure && info->verbs_failure != errc::no_device &&
            info->verbs_failure != errc::verbs_left_out) {
            found_.push_back({"connect", verdict::warning,
                              seen + ", since verbs has failed: " + info->verbs_failure.message(),
                              "run `rpcping doctor` on the server too; RoCE needs UDP port 4791 open on the way"});
        } else {
            found_.push_back({"connect", verdict::ok, seen});
        }
        return true;
    }

    template <class Arguments, class Results>
    std::pair<std::error_code, rpcrdma::reply<Results>> call(const rpcrdma::procedure<Arguments, Results>& called,
                                                             std::type_identity_t<Arguments> arguments,
                                                             const rpcrdma::call_options& options = {}) {
        before_ = client_.statistics().total;
        std::optional<std::pair<std::error_code, rpcrdma::reply<Results>>> ended;
        client_.async_call(
            called, std::move(arguments), options,
            [&](std::error_code error, rpcrdma::reply<Results> got) { ended.emplace(error, std::move(got)); });
        for (io_.restart(); !ended;) { io_.run_one(); }
        return std::move(*ended);
    }

    /// `form` is the counter that the last call should have raised.
    void judge(const std::string& check, std::error_code error, bool is_right, std::string seen,
               std::uint64_t counters::* form = &counters::calls) {
        if (error) {
            const std::error_code cause = client_.last_failure();
            const bool may_be_lost =
                form != &counters::calls && (error == errc::timed_out || error == errc::connection_lost);
            found_.push_back({check, verdict::failed, error.message() + (cause ? "; " + cause.message() : ""),
                              may_be_lost ? "large packets may be lost: give both hosts and each switch one MTU, and "
                                            "set --dscp to the lossless class"
                                          : cure_for(error)});
        } else if (!is_right) {
            found_.push_back({check, verdict::failed, "the data came back changed",
                              "try --no-relaxed-ordering and --registration per-call, and report it with --json"});
        } else if (client_.statistics().total.*form == before_.*form) {
            found_.push_back({check, verdict::skipped, "the call worked, but did not take that form"});
        } else {
            found_.push_back({check, verdict::ok, std::move(seen)});
        }
    }

    void call_ping() {
        const std::string verified = fmt::format("{} bytes, verified", data_bytes);
        const xdr::bytes data = pattern_.at(0, data_bytes);
        const auto small = call(ping::echo, {1, data.first(100), 2});
        judge("inline", small.first, !small.first && small.second->data == data.first(100),
              "100 bytes each way, verified");
        const auto written = call(ping::write, {true, data});
        judge("read-chunk", written.first, !written.first && written.second->crc32c == crc32c(data), verified,
              &counters::read_chunk_calls);
        const auto read = call(ping::read, {0, data_bytes});
        judge("write-chunk", read.first, !read.first && *read.second == data, verified, &counters::write_chunk_replies);
        const auto echoed = call(ping::long_echo, {1, data, 2});
        const bool is_same = !echoed.first && echoed.second->data == data;
        judge("long-call", echoed.first, is_same, verified, &counters::long_calls);
        judge("reply-chunk", echoed.first, is_same, verified, &counters::long_replies);
    }

    /// NFS's NULL takes and gives nothing, so the server can only be made to read a chunk, and be offered the others.
    void call_nfs() {
        rpcrdma::call_options to_nfs{.program = nfs_program, .version = 3};
        std::error_code error = call(ping::null, {}, to_nfs).first;
        if (error == errc::version_unavailable) {
            to_nfs.version = 4;
            error = call(ping::null, {}, to_nfs).first;
        }
        const bool is_answered = !error || error == errc::program_unavailable;
        judge("inline", is_answered ? std::error_code{} : error, true, "the server answers");
        if (error) {
            found_.push_back({"chunks", verdict::skipped, "no NULL call of NFS or ping has worked",
                              "run `rpcping serve` on the server"});
            return;
        }

        const xdr::bytes data = pattern_.at(0, data_bytes);
        const auto heard = [](std::error_code outcome) {
            return outcome == errc::garbage_arguments ? std::error_code{} : outcome;
        };
        const std::string taken = fmt::format("the server took {} bytes with a NULL call", data_bytes);
        error = call(rpcrdma::procedure<xdr::eligible<>>{}, {data}, to_nfs).first;
        if (error == errc::chunk_error) {
            found_.push_back({"read-chunk", verdict::skipped, "the server takes none with a NULL call"});
        } else {
            judge("read-chunk", heard(error), true, taken, &counters::read_chunk_calls);
        }
        judge("long-call", heard(call(rpcrdma::procedure<xdr::bytes>{}, data, to_nfs).first), true, taken,
              &counters::long_calls);

        const std::string offered = "the server took the offer; only `rpcping serve` would write to it";
        to_nfs.bound = rpcrdma::reply_bound{0, {data_bytes}};
        judge("write-chunk", call(ping::null, {}, to_nfs).first, true, offered, &counters::write_chunk_bytes);
        to_nfs.bound = rpcrdma::reply_bound{data_bytes};
        judge("reply-chunk", call(ping::null, {}, to_nfs).first, true, offered, &counters::reply_chunk_bytes);
    }

    const doctor_settings& settings_;
    const pattern pattern_{data_bytes};
    boost::asio::io_context io_;
    rpcrdma::client client_;
    counters before_;
    diagnoses found_;
};

}  // namespace

diagnoses check_server(const doctor_settings& settings, std::string& statistics) {
    examination server{settings};
    diagnoses found = server.run();
    statistics = server.statistics();
    return found;
}

}  // namespace rpcping
