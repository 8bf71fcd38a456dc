#include "tests/conform/servers/checked_server.hpp"

namespace rpcrdma::test {

checked_server::checked_server(const flaw& wrong, std::uint32_t program, std::uint32_t version, request_handler handler,
                               const server_options& options)
    : theirs_{make_flawed_device(place_.net.make_provider(place_.server_device), wrong)},
      server_{{place_.event_loop()}, {theirs_, theirs_}, options},
      way{.event_loop = *place_.loop,
          .device = *ours_,
          .address = {},
          .run_until = std::bind_front(&sim::virtual_loop::run_until, place_.loop),
          .program = program,
          .version = version} {
    place_.rough = true;
    server_.serve(program, version, std::move(handler));
    const address bound = server_.listen(place_.local()).value().front();
    way.address = *detail::socket_address::numeric(bound.host, bound.port);
}

checked_server::~checked_server() {
    server_.close();
    place_.settle();
}

verdicts checked_server::check(const conform::subject& on, std::string_view start) {
    verdicts all;
    for (const conform::check& each : conform::all_checks()) {
        if (!each.name.starts_with(start)) { continue; }
        const conform::finding found = conform::run(each, on);
        if (found.outcome == conform::verdict::skip) { all.skipped.insert(each.name); }
        if (found.outcome != conform::verdict::fail) { continue; }
        all.failed.insert(each.name);
        CAPTURE(each.name);
        CHECK_FALSE(found.failure.sent.empty());
        CHECK_FALSE(found.failure.expected.empty());
        CHECK_FALSE(found.failure.seen.empty());
    }
    return all;
}

}  // namespace rpcrdma::test
