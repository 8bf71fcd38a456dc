/// The checks of RPCSEC_GSS against servers that are wrong on purpose, on the simulated device. It runs under with-kdc.

#include "tests/conform/servers/checked_server.hpp"

#include <cstdlib>

namespace rpcrdma::test {
namespace {

using conform::wire_header;

const std::vector all_levels{security::krb5, security::krb5i, security::krb5p};

verdicts verdicts_of(const flaw& wrong, const std::vector<security>& levels = all_levels,
                     const std::string& keytab = "service.keytab") {
    const char* const folder = std::getenv("KDC_FOLDER");
    REQUIRE(folder != nullptr);
    server_options options{.security = {.accepted = all_levels, .keytab = folder + ("/" + keytab)}};
    options.security.accepted.push_back(security::none);
    rpcping::ping_service service{{}};
    checked_server server{wrong, ping::program, ping::version, std::ref(service), options};
    return checked_server::check(
        {.server = server.way, .data_service = conform::make_ping_service(), .security = {levels, "nfs@localhost"}},
        "gss");
}

TEST_CASE("a sound server passes the checks of the levels that were asked for", "[conform][rfc8166-8.2.2]") {
    const auto [levels, skipped] =
        GENERATE(std::pair{all_levels, names{"gss-tcp"}},
                 std::pair{std::vector{security::krb5}, names{"gss-tcp", "gss-whole-reply", "gss-whole-call"}},
                 std::pair{std::vector{security::krb5p}, names{"gss-tcp", "gss-chunks"}});
    const verdicts found = verdicts_of({}, levels);
    CHECK(found.failed == names{});
    CHECK(found.skipped == skipped);
}

TEST_CASE("a server that lacks its key fails every check that needs a context", "[conform]") {
    CHECK(verdicts_of({}, all_levels, "stale.keytab").failed == names{"gss-short", "gss-context-long", "gss-chunks",
                                                                      "gss-long", "gss-whole-reply", "gss-whole-call",
                                                                      "gss-whole-verifier"});
}

TEST_CASE("a long reply that changes on its way fails under integrity and under privacy", "[conform][rfc2203-5.3.3]") {
    const flaw flips_a_bit{.spoil_work = [](detail::work_request& work) {
        if (work.operation == detail::opcode::write && work.sges[0].length > 1000) {
            work.sges[0].data[999] ^= std::byte{1};
        }
    }};
    CHECK(verdicts_of(flips_a_bit, {GENERATE(security::krb5i, security::krb5p)}).failed == names{"gss-long"});
}

TEST_CASE("a wrong verifier fails", "[conform][rfc2203-5.3.3.2]") {
    constexpr std::size_t flavor_index = 10;
    const flaw in_verifier{.spoil_send = [](words& message) {
        if (part(message, flavor_index, 1) == words{6}) { message.at(flavor_index + 7) ^= 1U; }
    }};
    CHECK(includes(verdicts_of(in_verifier).failed, {"gss-short"}));
}

TEST_CASE("a Write chunk that is used where nothing is eligible fails", "[conform][rfc8166-8.2.2.3]") {
    CHECK(verdicts_of(in_headers([](wire_header& header) {
              if (!header.writes.empty() && header.writes[0][0].length == 0) { header.writes[0][0].length = 4; }
          })).failed == names{"gss-context-long", "gss-whole-reply"});
}

TEST_CASE("a server that places nothing under authentication fails", "[conform][rfc8166-8.2.2.2]") {
    CHECK(verdicts_of(in_headers([](wire_header& header) {
              if (!header.writes.empty()) { header.writes[0][0].length = 0; }
          })).failed == names{"gss-chunks"});
}

/// Each call with a Read chunk becomes a NULL call, which succeeds.
TEST_CASE("a server that answers a reduced call as any other fails", "[conform][rfc8166-8.2.2.3]") {
    const flaw answers_anyway = in_calls([](words& message) {
        words rest = message;
        if (const wire_header header = wire_header::take(rest);
            !header.reads.empty() && header.type == conform::rdma_msg) {

            message = wire_header{.xid = header.xid}.encoded() + part(rest, 0, 5) + words(5);
        }
    });
    CHECK(verdicts_of(answers_anyway, {security::krb5i}).failed == names{"gss-whole-call", "gss-whole-verifier"});
}

}  // namespace
}  // namespace rpcrdma::test
