/// Frozen: what release 2 adds to the C++ API for Kerberos.

#include "expect.h"

#include <rpcrdma/client.hpp>
#include <rpcrdma/server_options.hpp>

using namespace rpcrdma;

static_assert(errc::kerberos_left_out == errc{67} && errc::kerberos_failed == errc{68} && errc::no_ticket == errc{69} &&
              errc::no_kdc == errc{70} && errc::unknown_service == errc{71} && errc::wrong_key == errc{72} &&
              errc::clock_skew == errc{73} && errc::bad_keytab == errc{74} && errc::forged_reply == errc{108} &&
              errc::call_discarded == errc{171} && auth_status::gss_credential_problem == auth_status{13} &&
              auth_status::gss_context_problem == auth_status{14});
static_assert(security::none < security::sys && security::sys < security::krb5 && security::krb5 < security::krb5i &&
              security::krb5i < security::krb5p);
static_assert(requires(const request& call, security level, const principal* who) {
    level = call.security();
    who = call.principal();
});
static_assert(requires(request& call, const client& caller, xdr::bytes handle) {
    handle = caller.context_handle();
    call.protect_callbacks(security::krb5);
    call.protect_callbacks(security::krb5, handle.span());
});

int main() {
    const server_options serving{
        .security = server_security{
            .accepted = {security::krb5p}, .keytab = "keys", .max_contexts = 1, .max_lifetime = std::chrono::hours{1}}};
    const client_options calling{.security = client_security{.level = serving.security.accepted.front(),
                                                             .service = "nfs@filer",
                                                             .weakest_callback = security::krb5}};
    const principal who{.name = "krb5p", .user = local_user{.uid = 1, .gid = 2, .groups = {3}}};
    EXPECT(to_string(calling.security.level) == who.name);
    EXPECT(parse_security("krb5i") == security::krb5i && !parse_security("krb4"));
}
