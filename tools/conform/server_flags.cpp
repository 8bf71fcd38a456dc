#include "server_flags.hpp"

#include "tools/common/flag_parser.hpp"
#include "tools/rpcping/program_names.hpp"

namespace conform {

void add_server_flags(tools::flag_parser& app, server_settings& chosen, run_settings& shared) {
    app.add_option("URL", chosen.url, "The server, such as rdma://host, verbs://host:20049 or iwarp://host")
        ->type_name("");
    app.add_option("--export", chosen.exported,
                   "An NFSv3 export to check chunks with, in a folder that is removed afterwards")
        ->type_name("PATH");
    app.value("--mount-port", "N", "The TCP port of MOUNT (ask rpcbind)", [&](const std::string& text) {
        chosen.mount_port = static_cast<std::uint16_t>(tools::parse_number(text, 1, UINT16_MAX));
    });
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
    chosen.server = tools::parse_url(chosen.url);
    if (chosen.server.scheme == rpcrdma::transport::tcp) {
        throw std::invalid_argument{"tcp is not RPC over RDMA; use rdma, verbs or iwarp"};
    }
}

}  // namespace conform
