#include "command_line.hpp"

#include "program_names.hpp"
#include "tools/common/flag_parser.hpp"

#include <rpcrdma/client_options.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace rpcping {
namespace {

using tools::parse_count;
using tools::parse_number;
using tools::parse_size;
using tools::parse_time;

constexpr std::uint64_t max_depth = 65536;
constexpr std::uint64_t max_count = 1'000'000'000'000;
/// With its headers it stays within a server's default limit.
constexpr std::uint64_t max_size = 15 << 20;

class parser : public tools::flag_parser {
public:
    using flag_parser::flag_parser;

    void add_target(const std::string& name, const std::string& help, std::uint16_t least_port) {
        add_option("TRANSPORT", transport_,
                   "verbs (an RDMA device), iwarp (over TCP; needs none), rdma (whichever works), or tcp (no RDMA)")
            ->required()
            ->type_name("");
        add_option(name, host_, help)->type_name("");
        value("-p,--port", "N", "The port (20049, or 2049 on tcp)", [this, least_port](const std::string& text) {
            port_ = static_cast<std::uint16_t>(parse_number(text, least_port, UINT16_MAX));
        });
    }
    [[nodiscard]] rpcrdma::address target() const { return tools::parse_target(transport_, host_, port_); }

    void add_connection(rpcrdma::connection_options& options) {
        add_limits(options);
        integer("--max-inline-data", options.max_inline_data, parse_size, 0, rpcrdma::max_inline_threshold,
                "Ask the device to take Sends up to this size inside the request");
        add_poll(options);
        add_flag("--crc", options.crc, "On iwarp, ask for the MPA CRC");
    }

private:
    std::string transport_;
    std::string host_;
    std::optional<std::uint16_t> port_;
};

template <class Enum, std::size_t Size>
Enum parse_choice(const std::string& text, const std::array<std::string_view, Size>& names) {
    const auto found = std::ranges::find(names, tools::lower_case(text));
    if (found != names.end()) { return static_cast<Enum>(found - names.begin()); }
    std::string listed;
    for (const std::string_view name : names) { listed += fmt::format("{}{}", listed.empty() ? "" : ", ", name); }
    throw std::invalid_argument{fmt::format("'{}' is not one of {}", text, listed)};
}

void add_registration(parser& app, rpcrdma::connection_options& options) {
    app.value("--registration", "HOW",
              "On verbs: auto, per-call, windows, or pooled for a server that you trust (auto)",
              [&](const std::string& text) {
                  constexpr std::array<std::string_view, 4> names{"auto", "per-call", "windows", "pooled"};
                  std::string name = text == "automatic" ? "auto" : text;
                  std::ranges::replace(name, '_', '-');
                  options.strategy = parse_choice<rpcrdma::registration>(name, names);
              });
}

/// An address that names no port or transport has the server's.
rpcrdma::address beside(const rpcrdma::address& server, const std::string& host) {
    if (host.find("://") != std::string::npos) { return tools::parse_url(host); }
    rpcrdma::address other = tools::parse_target(to_string(server.scheme), host, std::nullopt);
    const bool names_port = host.find("]:") != std::string::npos || std::ranges::count(host, ':') == 1;
    if (!names_port) { other.port = server.port; }
    return other;
}

void add_load(parser& app, call_settings& settings) {
    auto* count = app.integer("-c,--count", settings.count, parse_count, 1, max_count, "Calls per thread");
    app.value("--seconds", "TIME", "Call for this long instead",
              [&](const std::string& text) { settings.duration = parse_time(text); })
        ->excludes(count);
    app.integer("-t,--threads", settings.threads, parse_number, 1, tools::max_threads,
                "Threads, each with its own connections");
    app.value("-w,--workers", "N", "Accepted for ntirpc's rpcping; no effect",
              [](const std::string& text) { parse_number(text, 0, UINT32_MAX); });
    app.integer("--connections", settings.connections, parse_number, 1, rpcrdma::max_client_connections,
                "Connections of each thread");
    app.integer("--depth", settings.depth, parse_number, 1, max_depth, "Calls that each thread keeps under way");
    app.value("--timeout", "TIME", "For connecting, and for each call (10 seconds)", [&](const std::string& text) {
        settings.connection.connect_timeout = settings.timeout = parse_time(text);
    });
}

void add_call(parser& app, call_settings& settings) {
    app.value("-m,--program", "PROGRAM", "A number, or a name such as nfs or ping (100003)",
              [&](const std::string& text) { settings.program = parse_program(text); });
    app.integer("-v,--version", settings.version, parse_number, 0, UINT32_MAX,
                "The program's version; a bare --version prints rpcping's own");
    app.integer("-x,--procedure", settings.procedure, parse_number, 0, UINT32_MAX,
                "A procedure, called with no arguments");
    app.value("--op", "OP", "null, echo, read, write or long: a call to `rpcping serve`",
              [&](const std::string& text) { settings.op = parse_choice<operation>(text, operation_names); });
    app.integer("--size", settings.size, parse_size, 0, max_size, "The payload of --op");
    auto* const level =
        app.value("--sec", "LEVEL", "Call with Kerberos: krb5, krb5i or krb5p", [&](const std::string& text) {
            const auto levels = tools::parse_levels(text);
            if (levels.size() > 1 || levels.front() < rpcrdma::security::krb5) {
                throw std::invalid_argument{"give one of krb5, krb5i and krb5p"};
            }
            settings.security.level = levels.front();
        });
    app.add_option("--service", settings.security.service, "The server's name to Kerberos (nfs@HOST)")
        ->type_name("NAME")
        ->needs(level);
    app.add_flag("--verify", settings.verify, "Check every byte of the payload");
}

void cross_check(const parser& app, call_settings& settings) {
    const auto given = [&](const char* flag) { return app.count(flag) > 0; };
    if (given("--size") && !given("--op")) {
        throw std::invalid_argument{"--size needs --op echo, read, write or long"};
    }
    if (given("--procedure") && given("--op")) {
        throw std::invalid_argument{"--procedure and --op both choose the procedure; give one"};
    }
    if (given("--op") && !given("--program")) { settings.program = ping::program; }
    if (settings.program == ping::program && !given("--version")) { settings.version = ping::version; }
    if (settings.op == operation::null) { settings.size = 0; }
    settings.server = app.target();
    if (settings.server.port == 0) { throw std::invalid_argument{"port 0 is out of range; give 1 to 65535"}; }
}

command read_calls(int argc, const char* const* argv) {
    call_settings settings;
    parser app{"Times RPC calls over RDMA.", "rpcping"};
    app.footer("`rpcping serve TRANSPORT ADDRESS` is the server for --op. `rpcping devices` lists the RDMA devices, "
               "and `rpcping doctor [HOST]` checks their setup.");
    app.add_target("HOST", "A name or an address, perhaps with a port, or a URL", 1);
    add_call(app, settings);
    add_load(app, settings);
    app.add_connection(settings.connection);
    add_registration(app, settings.connection);
    std::vector<std::string> also;
    app.repeatable("--also", "HOST", "Another address of the server; may be repeated", [&](const std::string& host) {
        std::ranges::move(CLI::detail::split(host, ','), std::back_inserter(also));
    });
    app.add_sources(settings.sources, "Connect from this address; may be repeated, and pairs off with HOST and --also");
    app.add_flag("-b,--rpcbind", settings.rpcbind, "Ask the host's rpcbind for the port")->excludes("--port");
    app.add_flag("--json", settings.json, "Print one JSON object");
    const auto status = app.read(argc, argv, [&] {
        cross_check(app, settings);
        for (const std::string& each : also) { settings.also.push_back(beside(settings.server, each)); }
    });
    if (status) { return *status; }
    return settings;
}

command read_serve(int argc, const char* const* argv) {
    serve_settings settings;
    parser app{"Serves the ping program, and NULL calls to NFSv3 and NFSv4, until SIGINT or SIGTERM.", "rpcping serve"};
    app.add_target("ADDRESS", "Where to listen; :: is everywhere, and port 0 is any free one", 0);
    app.integer("-t,--threads", settings.threads, parse_number, 1, tools::max_threads,
                "Threads, among which connections are dealt");
    app.add_connection(settings.connection);
    app.add_server_limits(settings.limits, settings.connection);
    app.add_allow(settings.allowed, "everyone");
    app.add_security(settings.security, "any credential, unchecked");
    app.add_flag("-b,--rpcbind", settings.rpcbind, "Register the ping program with this host's rpcbind");
    if (const auto status = app.read(argc, argv, [&] { settings.local = app.target(); })) { return *status; }
    if (app.count("--allow") == 0) { settings.allowed.add("*"); }
    return settings;
}

command read_devices(int argc, const char* const* argv) {
    devices_settings settings;
    parser app{"Lists this host's RDMA devices, and how each would be used.", "rpcping devices"};
    app.add_flag("--json", settings.json, "Print one JSON object");
    if (const auto status = app.read(argc, argv, [] {})) { return *status; }
    return settings;
}

command read_doctor(int argc, const char* const* argv) {
    doctor_settings settings;
    parser app{"Checks what usually goes wrong with RDMA on this host and on the way to another, and says the cure.",
               "rpcping doctor"};
    std::string host;
    std::optional<std::uint16_t> port;
    app.add_option("HOST", host, "An NFS server or `rpcping serve`, perhaps with a port, or a URL")->type_name("");
    app.value("-p,--port", "N", "The port (20049)",
              [&](const std::string& text) { port = parse_number(text, 1, UINT16_MAX); })
        ->needs("HOST");
    app.time("--timeout", settings.connection.connect_timeout, "For connecting, and for each call");
    app.add_sources(settings.sources, "Connect from this address");
    add_registration(app, settings.connection);
    app.add_fabric(settings.connection.fabric);
    app.add_flag("--json", settings.json, "Print one JSON object, to send with a report");
    const auto status = app.read(argc, argv, [&] {
        if (settings.sources.size() > 1) { throw std::invalid_argument{"--source: give one address"}; }
        if (host.empty()) { return; }
        settings.server = host.find("://") != std::string::npos ? tools::parse_target(host, "", port)
                                                                : tools::parse_target("rdma", host, port);
        if (settings.server->scheme == rpcrdma::transport::tcp) {
            throw std::invalid_argument{"tcp is not RDMA; use rdma, verbs or iwarp"};
        }
    });
    if (status) { return *status; }
    return settings;
}

}  // namespace

command read_command_line(int argc, const char* const* argv) {
    const std::string_view first = argc > 1 ? argv[1] : "";
    if (first == "serve") { return read_serve(argc - 1, argv + 1); }
    if (first == "doctor") { return read_doctor(argc - 1, argv + 1); }
    return first == "devices" ? read_devices(argc - 1, argv + 1) : read_calls(argc, argv);
}

}  // namespace rpcping
