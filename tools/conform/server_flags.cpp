#include "server_flags.hpp"

#include "tools/common/flag_parser.hpp"
#include "tools/rpcping/program_names.hpp"

namespace conform {
namespace {

std::uint16_t parse_port(const std::string& text) {
    return static_cast<std::uint16_t>(tools::parse_number(text, 1, UINT16_MAX));
}

/// Returns the minor version, or nothing for NFSv3.
std::optional<std::uint32_t> parse_nfs_version(const std::string& text) {
    if (text == "3") { return std::nullopt; }
    if (text == "4.0") { return 0; }
    if (text == "4.1") { return 1; }
    throw std::invalid_argument{"'" + text + "' is not one of 3, 4.0 and 4.1"};
}

std::vector<rpcrdma::security> parse_kerberos_levels(const std::string& text) {
    std::vector<rpcrdma::security> levels = tools::parse_levels(text);
    if (std::ranges::any_of(levels, [](rpcrdma::security each) { return each < rpcrdma::security::krb5; })) {
        throw std::invalid_argument{"give only krb5, krb5i and krb5p; the other checks use sys or none anyway"};
    }
    return levels;
}

void add_export_flags(tools::flag_parser& app, server_settings& chosen) {
    auto* const exported =
        app.value("--export", "PATH", "An NFS export to check chunks with, in a folder that is removed afterwards",
                  [&](const std::string& path) {
                      if (path.empty()) { throw std::invalid_argument{"the path is empty"}; }
                      chosen.exported = path;
                  });
    app.value("--nfs", "VERSION", "Of that export: 3, 4.0 or 4.1 (3)",
              [&](const std::string& text) { chosen.nfs4_minor_version = parse_nfs_version(text); })
        ->needs(exported);
    app.value("--mount-port", "N", "The TCP port of NFSv3's MOUNT (ask rpcbind; with --listen, any)",
              [&](const std::string& text) { chosen.mount_port = parse_port(text); });
}

void add_kerberos_flags(tools::flag_parser& app, rpcsec::settings& chosen) {
    auto* const levels = app.value("--sec", "LEVELS", "Also check RPCSEC_GSS at krb5, krb5i or krb5p, between colons",
                                   [&](const std::string& text) { chosen.levels = parse_kerberos_levels(text); });
    app.add_option("--service", chosen.service, "The server's name to Kerberos (nfs@HOST)")
        ->type_name("NAME")
        ->needs(levels);
    app.value("--tcp-port", "N", "Where an NFS server with RPCSEC_GSS also takes TCP (2049)",
              [&](const std::string& text) { chosen.tcp_port = parse_port(text); })
        ->needs(levels);
}

}  // namespace

rpcrdma::address parse_rdma_url(const std::string& url) {
    rpcrdma::address parsed = tools::parse_url(url);
    if (parsed.scheme == rpcrdma::transport::tcp) {
        throw std::invalid_argument{"tcp is not RPC over RDMA; use rdma, verbs or iwarp"};
    }
    return parsed;
}

void add_server_flags(tools::flag_parser& app, server_settings& chosen, run_settings& shared) {
    app.add_option("URL", chosen.url, "The server, such as rdma://host, verbs://host:20049 or iwarp://host")
        ->type_name("");
    add_export_flags(app, chosen);
    add_kerberos_flags(app, chosen.security);
    auto* program = app.value("--program", "PROGRAM", "For NULL calls (ping, or else NFS)",
                              [&](const std::string& text) { chosen.program = rpcping::parse_program(text); });
    app.integer("--version", chosen.version, tools::parse_number, 0, UINT32_MAX,
                "Of that program; with no value, print our own")
        ->needs(program);
    app.add_flag_callback(
        "--windows", [&] { shared.connection.strategy = rpcrdma::registration::windows; },
        "On verbs, use memory windows even on rxe, so that invalidation can be checked");
    app.add_sources(chosen.sources, "Connect from this address");
}

void cross_check(server_settings& chosen) {
    if (chosen.sources.size() > 1) { throw std::invalid_argument{"--source: give one address"}; }
    if (chosen.url.empty()) { throw std::invalid_argument{"the server's URL is missing"}; }
    const std::size_t scheme_end = chosen.url.find("://");
    if (scheme_end != std::string::npos && chosen.url.find('/', scheme_end + 3) < chosen.url.size() - 1) {
        throw std::invalid_argument{"the URL has a path; give that with --export"};
    }
    chosen.server = parse_rdma_url(chosen.url);
    if (chosen.nfs4_minor_version && chosen.mount_port) {
        throw std::invalid_argument{"--mount-port: NFSv4 has no MOUNT; --export is a path from the server's root"};
    }
    std::string& service = chosen.security.service;
    if (service.find_first_of("@/") == std::string::npos) {
        service = (service.empty() ? "nfs" : service) + "@" + chosen.server.host;
    }
}

}  // namespace conform
