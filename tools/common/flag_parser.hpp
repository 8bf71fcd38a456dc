#pragma once

#include "tools/common/input.hpp"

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

    void add_poll(rpcrdma::connection_options& options) {
        add_flag_callback(
            "--poll", [&options] { options.busy_poll = std::chrono::milliseconds{20}; },
            "Poll instead of sleeping while there is traffic");
    }

    void add_metrics(std::optional<rpcrdma::address>& local) {
        value("--metrics", "ADDRESS", "Serve statistics by HTTP at HOST:PORT, or at a PORT of loopback",
              [&local](const std::string& text) { local = parse_listener(text); });
    }

    /// `settle` checks the flags against each other. Returns the exit status if there is nothing to run.
    std::optional<int> read(int argc, const char* const* argv, const std::function<void()>& settle) {
        constexpr int exit_usage = 2;
        std::string complaint;
        try {
            parse(argc, argv);
            settle();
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
    static taker naming(const std::string& names, const taker& take) {
        return [take, flag = names.substr(names.find("--"))](const std::string& text) {
            try {
                take(text);
            } catch (const std::invalid_argument& wrong) { throw std::invalid_argument{flag + ": " + wrong.what()}; }
        };
    }
};

}  // namespace tools
