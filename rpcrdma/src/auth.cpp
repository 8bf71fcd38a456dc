#include <rpcrdma/auth.hpp>
#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/codec.hpp>

namespace rpcrdma {
namespace {

struct auth_sys_body {
    std::uint32_t stamp = 0;
    xdr::bounded<std::string, 255> machine_name;
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    xdr::bounded<std::vector<std::uint32_t>, 16> groups;
};

}  // namespace

result<opaque_auth> make_credential(const auth_sys& identity) {
    const auto body =
        xdr::encode(auth_sys_body{identity.stamp, identity.machine_name, identity.uid, identity.gid, identity.groups});
    if (!body) { return body.error(); }
    return opaque_auth{auth_flavor::sys, body->flatten()};
}

result<auth_sys> decode_auth_sys(const opaque_auth& credential) {
    if (credential.flavor != auth_flavor::sys) { return errc::auth_error; }
    auto body = xdr::decode<auth_sys_body>(credential.body);
    if (!body) { return body.error(); }
    return auth_sys{body->stamp, std::move(body->machine_name), body->uid, body->gid, std::move(body->groups)};
}

}  // namespace rpcrdma
