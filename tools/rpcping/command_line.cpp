#include "command_line.hpp"

#include "nfs_path.hpp"
#include "program_names.hpp"
#include "sweep.hpp"
#include "tools/common/flag_parser.hpp"

#include <rpcrdma/client_options.hpp>
#include <rpcrdma/nfs3.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace rpcping {
namespace {

using tools::parse_count;
using tools::parse_number;
using tools::parse_size;
using tools::parse_time;

constexpr std::uint64_t max_count = 1'000'000'000'000;
constexpr std::uint64_t max_file_size = std::uint64_t{1} << 44;
/// The default count would be over in milliseconds, and give a ragged curve.
constexpr std::chrono::milliseconds usual_step_time{250};

class parser : public tools::flag_parser {
public:
    using flag_parser::flag_parser;

    [[nodiscard]] bool has(const char* flag) const { return count(flag) > 0; }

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
    /// Takes the path off a target that was written as `filer:/export` or `rdma://filer/export`.
    std::string take_path() {
        std::string& word = host_.empty() ? transport_ : host_;
        located_path split = split_target(word);
        word = std::move(split.host);
        return split.path;
    }
    void default_host(const std::string& host) {
        if (host_.empty() && transport_.find("://") == std::string::npos) { host_ = host; }
    }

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
    app.value("--sweep", "AXIS",
              "Step through `size` or `depth` and draw the curve; also as size=1k..64k or depth=1,8,64",
              [&](const std::string& text) { settings.sweep = parse_sweep(text); });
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
    app.value("--op", "OP",
              "null, echo, read, write or long for `rpcping serve`; getattr, lookup, read or write with --export",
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
    app.add_flag("--no-write-pad", settings.omits_write_pad, "Give a Write chunk no room for the XDR pad");
}

constexpr std::array nfs_flags{"--file", "--file-size", "--mount-port", "--uid", "--gid", "--stable"};

void add_nfs(parser& app, nfs_settings& nfs) {
    const auto id = [](std::optional<std::uint32_t>& to) {
        return [&to](const std::string& text) { to = static_cast<std::uint32_t>(parse_number(text, 0, UINT32_MAX)); };
    };
    app.value("--export", "PATH", "Call this export of an NFSv3 server; HOST:/PATH also names the host of MOUNT",
              [&](const std::string& text) {
                  located_path split = parse_export(text);
                  nfs.mount_host = std::move(split.host);
                  nfs.export_path = std::move(split.path);
              });
    app.repeatable("--file", "PATH",
                   "In the export: what to ask about or read, or where to make a scratch file; getattr and lookup go "
                   "round several",
                   [&](const std::string& text) { nfs.files.push_back(text); });
    app.value("--file-size", "SIZE",
              "How much of the file to go round (16m; all of a file that is read without --verify)",
              [&](const std::string& text) { nfs.file_size = parse_size(text, 1, max_file_size); });
    app.value("--mount-port", "N", "The TCP port of MOUNT (from rpcbind, or else 20048)",
              [&](const std::string& text) { nfs.mount_port = parse_number(text, 1, UINT16_MAX); });
    app.value("--uid", "N", "Call as this user (your own)", id(nfs.uid));
    app.value("--gid", "N", "Call as this group (your own)", id(nfs.gid));
    app.add_flag("--stable", nfs.stable, "Have each WRITE reach the disk before its reply");
    app.get_option("--export")->group("NFS");
    for (const char* flag : nfs_flags) { app.get_option(flag)->group("NFS"); }
}

void require(bool holds, const std::string& complaint) {
    if (!holds) { throw std::invalid_argument{complaint}; }
}

/// The export may come with the host, and the host with the export.
void read_target(parser& app, nfs_settings nfs, call_settings& settings) {
    if (const std::string path = app.take_path(); !path.empty()) {
        require(nfs.export_path.empty() || nfs.export_path == path,
                fmt::format("--export is {}, but the host comes with {}", nfs.export_path, path));
        nfs.export_path = path;
    }
    app.default_host(nfs.mount_host);
    settings.server = app.target();
    require(settings.server.port != 0, "port 0 is out of range; give 1 to 65535");
    if (nfs.export_path.empty()) { return; }

    nfs.mount_host =
        nfs.mount_host.empty() ? settings.server.host : tools::parse_target("tcp", nfs.mount_host, {}).host;
    for (std::string& each : nfs.files) { each = path_in_export(nfs.export_path, each); }
    if (nfs.files.empty()) { nfs.files.emplace_back(); }
    settings.nfs = std::move(nfs);
}

void check_nfs_call(const parser& app, const nfs_settings& nfs, call_settings& settings) {
    using enum operation;
    if (!app.has("--op")) { settings.op = getattr; }
    const operation op = settings.op;
    require(op == getattr || op == lookup || op == read || op == write,
            "an export takes --op getattr, lookup, read or write");
    require(settings.program == rpcrdma::nfs3::program && settings.version == rpcrdma::nfs3::version &&
                !app.has("--procedure"),
            "an export is called by NFS version 3; leave out --program, --version and --procedure");
    for (const char* flag : {"--size", "--file-size"}) {
        require(!app.has(flag) || settings.moves_data(), fmt::format("{} needs --op read or write", flag));
    }
    require(!nfs.stable || op == write, "--stable needs --op write");
    require(nfs.files.size() == 1 || !settings.moves_data(), "--op read and write take one --file");
    require(settings.size > 0, "--size must be at least 1 for a file");
    require(!app.has("--sec") || !(nfs.uid || nfs.gid),
            "with --sec the ticket names the user; leave out --uid and --gid");
}

void check_ping_call(const parser& app, call_settings& settings) {
    for (const char* flag : nfs_flags) { require(!app.has(flag), fmt::format("{} needs --export", flag)); }
    require(settings.op != operation::getattr && settings.op != operation::lookup,
            fmt::format("--op {} needs --export", name_of(settings.op)));
    require(!app.has("--size") || app.has("--op"), "--size needs --op echo, read, write or long");
    require(!app.has("--procedure") || !app.has("--op"), "--procedure and --op both choose the procedure; give one");
    if (app.has("--op") && !app.has("--program")) { settings.program = ping::program; }
    if (settings.program == ping::program && !app.has("--version")) { settings.version = ping::version; }
}

void check_sweep(const parser& app, call_settings& settings) {
    const char* const swept = settings.sweeps(sweep_axis::size) ? "--size" : "--depth";
    require(!app.has(swept), fmt::format("--sweep sets {} for each step; give one of them", swept));
    require(settings.moves_data() || !settings.sweeps(sweep_axis::size),
            "--sweep size needs an --op that has a payload, such as read or write");
    if (!settings.duration && !app.has("--count")) { settings.duration = usual_step_time; }
}

void cross_check(const parser& app, call_settings& settings) {
    if (settings.nfs) {
        check_nfs_call(app, *settings.nfs, settings);
    } else {
        check_ping_call(app, settings);
    }
    if (settings.sweep) { check_sweep(app, settings); }
    if (!settings.moves_data()) { settings.size = 0; }
}

command read_calls(int argc, const char* const* argv) {
    call_settings settings;
    parser app{"Times RPC calls over RDMA.", "rpcping"};
    app.footer("`rpcping serve TRANSPORT ADDRESS` is the server for --op without --export. `rpcping devices` lists the "
               "RDMA devices, "
               "and `rpcping doctor [HOST]` checks their setup.");
    app.add_target("HOST", "A name or an address, perhaps with a port or an export, or a URL", 1);
    add_call(app, settings);
    add_load(app, settings);
    nfs_settings nfs;
    add_nfs(app, nfs);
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
        read_target(app, nfs, settings);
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
