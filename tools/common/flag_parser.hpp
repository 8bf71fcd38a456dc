#pragma once

#include "tools/common/input.hpp"
#include "tools/common/process.hpp"
#include "tools/common/server_limits.hpp"
#include "tools/common/trouble_log.hpp"

#include <rpcrdma/options.hpp>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

namespace tools {

inline constexpr std::uint64_t max_threads = 256;

/// Binds flags to settings through our own parsers, and names the flag in their complaints.
class flag_parser : public CLI::App {
public:
    using CLI::App::App;

    using taker = std::function<void(const std::string&)>;

    CLI::Option* value(const std::string& names, const std::string& kind, const std::string& help, const taker& take) {
        return add_option_function<std::string>(names, naming(names, take), help)->type_name(kind);
    }

    void repeatable(const std::string& names, const std::string& kind, const std::string& help, const taker& take) {
        const auto take_all = [each = naming(names, take)](const std::vector<std::string>& all) {
            std::ranges::for_each(all, each);
        };
        add_option_function<std::vector<std::string>>(names, take_all, help)->type_name(kind)->allow_extra_args(false);
    }

    template <class Integer>
    CLI::Option* integer(const std::string& names, Integer& to, decltype(&parse_size) convert, std::uint64_t least,
                         std::uint64_t most, const std::string& help) {
        return value(names, convert == parse_size ? "SIZE" : "N", fmt::format("{} ({})", help, to),
                     [&to, convert, least, most](const std::string& text) {
                         to = static_cast<Integer>(convert(text, least, most));
                     });
    }

    void time(const std::string& names, std::chrono::milliseconds& to, const std::string& help) {
        value(names, "TIME", fmt::format("{} ({} seconds)", help, std::chrono::duration<double>{to}.count()),
              [&to](const std::string& text) { to = parse_time(text); });
    }

    /// The fabric, and the limits that the library's errors name. with_flags() knows those whose flag has the option's
    /// name.
    void add_limits(rpcrdma::connection_options& options, std::uint64_t least_message_bytes = 4096) {
        constexpr std::uint64_t most_message_bytes = 1 << 30;
        integer("--credits", options.credits, parse_number, 1, rpcrdma::max_credits,
                "The most calls in flight on a connection");
        value("--inline", "SIZE", "The inline thresholds, in whole KiB (5k)", [&options](const std::string& text) {
            const auto size = parse_size(text, rpcrdma::min_inline_threshold, rpcrdma::max_inline_threshold);
            if (size % 1024 != 0) {
                throw std::invalid_argument{fmt::format("'{}' is not a whole number of KiB", text)};
            }
            options.inline_send_bytes = options.inline_receive_bytes = static_cast<std::uint32_t>(size);
        });
        integer("--max-message-bytes", options.max_message_bytes, parse_size, least_message_bytes, most_message_bytes,
                "The largest call or reply");
        integer("--max-pool-bytes", options.max_pool_bytes, parse_size, least_memory_bytes, most_memory_bytes,
                "The most memory in each pool of buffers");
        integer("--max-pinned-bytes", options.max_pinned_bytes, parse_size, 1, most_memory_bytes,
                "The most memory that stays registered with a device");
        time("--stall-timeout", options.stall_timeout, "For a peer that has died, or stops reading or sending");
        add_fabric(options.fabric);
    }

    void add_fabric(rpcrdma::fabric_options& fabric) {
        const char* const group = "The fabric";
        auto* const dscp = value("--dscp", "CLASS", "Mark packets with this DSCP, such as 26 or af31",
                                 [&fabric](const std::string& text) { fabric.traffic_class = 4 * parse_dscp(text); });
        dscp->group(group);
        value("--tos", "N", "The same as a whole Type of Service byte, such as 106",
              [&fabric](const std::string& text) { fabric.traffic_class = parse_number(text, 0, UINT8_MAX); })
            ->excludes(dscp)
            ->group(group);
        value("--ack-timeout", "TIME", "On InfiniBand and RoCE, until a lost packet is sent again, such as 8ms",
              [&fabric](const std::string& text) {
                  // Other tools take an exponent here, which would read as seconds.
                  if (!text.ends_with('s')) {
                      throw std::invalid_argument{"'" + text + "' has no unit; give a time such as 8ms or 1s"};
                  }
                  fabric.ack_timeout = parse_time(text);
                  if (fabric.ack_timeout > std::chrono::hours{1}) {
                      throw std::invalid_argument{"'" + text + "' is above an hour"};
                  }
              })
            ->group(group);
        integer("--retries", fabric.retries, parse_number, 0, rpcrdma::max_retries, "How often it is sent again")
            ->group(group);
        integer("--rnr-retries", fabric.rnr_retries, parse_number, 0, rpcrdma::max_retries,
                "How often the peer sends again when no Receive is ready; 7 is for ever")
            ->group(group);
        integer("--read-depth", fabric.read_depth, parse_number, 0, rpcrdma::max_read_depth,
                "The most RDMA Reads in flight; 0 suits the devices")
            ->group(group);
        add_flag_callback(
            "--no-relaxed-ordering", [&fabric] { fabric.relaxed_ordering = false; },
            "Keep the card's writes to memory in order")
            ->group(group);
        add_flag("--huge-pages", fabric.huge_pages, "Put large buffers on transparent huge pages")->group(group);
    }

    void add_sources(std::vector<std::string>& sources, const std::string& help) {
        repeatable("--source", "ADDRESS", help, [&sources](const std::string& text) {
            for (const std::string& each : CLI::detail::split(text, ',')) { sources.push_back(parse_source(each)); }
        });
    }

    void add_server_limits(server_limits& limits, rpcrdma::connection_options& options) {
        integer("--max-connections", limits.max_connections, parse_count, 1, 1'000'000,
                "Further clients are rejected, but the host that has most gives one up to a host that has none");
        integer("--max-held-bytes", limits.max_held_bytes, parse_size, least_memory_bytes, most_memory_bytes,
                "The most memory held for all clients; each host has a share");
        integer("--max-unsent-bytes", limits.max_unsent_bytes, parse_size, 1, most_memory_bytes,
                "The most memory in one connection's replies that are being made or have not left");
        integer("--shared-receives", limits.shared_receives, parse_count, 0, rpcrdma::max_shared_receives,
                "On InfiniBand and RoCE, Receives that a thread's clients share; 0 gives each its own");
        integer("--max-fetched-bytes", limits.max_fetched_bytes, parse_size, 1, most_memory_bytes,
                "The most memory in Read chunks whose calls are not answered");
        time("--connect-timeout", options.connect_timeout, "For a connection's handshake");
        time("--shutdown-timeout", limits.shutdown_timeout, "From SIGTERM until the process is gone");
    }

    void add_security(rpcrdma::server_security& security, std::string_view by_default) {
        auto* const levels =
            value("--sec", "LEVELS",
                  fmt::format("Which of krb5p, krb5i, krb5, sys and none to take, between colons ({})", by_default),
                  [&security](const std::string& text) { security.accepted = parse_levels(text); });
        add_option("--keytab", security.keytab, "The keys of the service (/etc/krb5.keytab)")
            ->type_name("FILE")
            ->needs(levels);
    }

    void add_allow(allow_list& allowed, std::string_view by_default = "loopback only") {
        repeatable("--allow", "HOSTS",
                   fmt::format("Networks, addresses or names to serve, between commas, or '*'; may be repeated ({})",
                               by_default),
                   [&allowed](const std::string& entries) { allowed.add(entries); });
        allowed_ = &allowed;
    }

    void add_poll(rpcrdma::connection_options& options) {
        add_flag_callback(
            "--poll", [&options] { options.busy_poll = std::chrono::milliseconds{20}; },
            "Poll instead of sleeping while there is traffic");
    }

    void add_metrics(std::optional<rpcrdma::address>& local) {
        value("--metrics", "ADDRESS", "Serve statistics by HTTP at HOST:PORT, or at a PORT of loopback",
              [&local](const std::string& text) { local = parse_listener(text); });
    }

    /// `cross_check` checks the flags against each other. Returns the exit status if there is nothing to run.
    std::optional<int> read(int argc, const char* const* argv, const std::function<void()>& cross_check) {
        constexpr int exit_usage = 2;
        if (asks_for_version({argv + std::min(argc, 1), argv + argc})) {
            fmt::print("{} {}\n", get_name().substr(0, get_name().find(' ')), tools::version());
            return 0;
        }
        if (!takes_rpc_version()) { add_flag("--version")->description("Print the version"); }
        std::string complaint;
        try {
            parse(argc, argv);
            cross_check();
            warn();
            return std::nullopt;
        } catch (const CLI::CallForHelp&) {
            fmt::print("{}", help());
            return 0;
        } catch (const CLI::ParseError& wrong) {
            complaint = wrong.what();
        } catch (const std::invalid_argument& wrong) { complaint = wrong.what(); }
        fmt::print(stderr, "{}: {}\nSee `{} --help`.\n", get_name(), complaint, get_name());
        return exit_usage;
    }

private:
    static constexpr std::uint64_t least_memory_bytes = 1 << 20;
    static constexpr std::uint64_t most_memory_bytes = std::uint64_t{1} << 44;

    [[nodiscard]] bool takes_rpc_version() const { return get_option_no_throw("--version") != nullptr; }

    /// Where `--version N` names the version of an RPC program, only a `--version` with no value asks for ours.
    [[nodiscard]] bool asks_for_version(const std::vector<std::string_view>& words) const {
        const auto end = std::ranges::find(words, "--");
        const auto flag = std::find(words.begin(), end, "--version");
        if (flag == end) { return false; }
        if (flag + 1 == end || !takes_rpc_version()) { return true; }
        return flag[1].starts_with('-') && flag[1].find_first_of("0123456789") != 1;
    }

    void warn() const {
        if (allowed_ == nullptr) { return; }
        for (const std::string& each : allowed_->warnings()) { complain(get_name(), "warning: --allow: " + each); }
    }

    static taker naming(const std::string& names, const taker& take) {
        return [take, flag = names.substr(names.find("--"))](const std::string& text) {
            try {
                take(text);
            } catch (const std::invalid_argument& wrong) { throw std::invalid_argument{flag + ": " + wrong.what()}; }
        };
    }

    const allow_list* allowed_ = nullptr;
};

}  // namespace tools
