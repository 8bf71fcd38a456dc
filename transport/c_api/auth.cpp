#include "rpcrdma/src/thread_credentials.hpp"
#include "transport/c_api/handles.hpp"

#include <rpcrdma/impersonation.hpp>
#include <rpcrdma/security.h>

#include <cstring>

struct rpcrdma_impersonation : rpcrdma::impersonation {
    using impersonation::impersonation;
};

using namespace rpcrdma::detail::c;

namespace {

std::span<const std::uint32_t> groups_of(const rpcrdma_auth_sys& identity) {
    require(identity.group_count <= std::size(identity.groups), "AUTH_SYS carries at most 16 groups");
    return {identity.groups, identity.group_count};
}

rpcrdma_impersonation* act_as(std::uint32_t uid, std::uint32_t gid, std::span<const std::uint32_t> groups) {
    auto acting = std::make_unique<rpcrdma_impersonation>(uid, gid, groups);
    if (acting->error()) { throw std::system_error{acting->error()}; }
    return acting.release();
}

}  // namespace

int rpcrdma_auth_sys_decode(rpcrdma_auth credential, rpcrdma_auth_sys* made) {
    return guarded([&] {
        const auto body =
            rpcrdma::xdr::bytes::borrow({static_cast<const std::byte*>(credential.body), credential.size});
        const auto identity = rpcrdma::decode_auth_sys({rpcrdma::auth_flavor{credential.flavor}, body});
        if (!identity) { throw std::system_error{rpcrdma::errc::auth_error, "the credential is no AUTH_SYS one"}; }
        *made = {
            identity->stamp, {}, identity->uid, identity->gid, static_cast<std::uint32_t>(identity->groups.size()), {}};
        identity->machine_name.copy(made->machine_name, sizeof made->machine_name - 1);
        std::ranges::copy(identity->groups, made->groups);
    });
}

int rpcrdma_auth_sys_encode(const rpcrdma_auth_sys* identity, char room[RPCRDMA_MAX_AUTH_BYTES], rpcrdma_auth* made) {
    return guarded([&] {
        const std::span groups = groups_of(*identity);
        const std::string name(identity->machine_name,
                               ::strnlen(identity->machine_name, sizeof identity->machine_name));
        const auto credential = rpcrdma::make_credential(
            {identity->stamp, name, identity->uid, identity->gid, {groups.begin(), groups.end()}});
        require(credential.has_value(), "the machine's name does not end with a NUL");
        std::memcpy(room, credential->body.data(), credential->body.size());
        *made = {RPCRDMA_AUTH_SYS, room, credential->body.size()};
    });
}

int rpcrdma_impersonation_new(const rpcrdma_auth_sys* caller, rpcrdma_impersonation** made) {
    return guarded([&] { *made = act_as(caller->uid, caller->gid, groups_of(*caller)); });
}

int rpcrdma_impersonation_new_user(const rpcrdma_local_user* user, rpcrdma_impersonation** made) {
    return guarded([&] { *made = act_as(user->uid, user->gid, {user->groups, user->group_count}); });
}

void rpcrdma_impersonation_free(rpcrdma_impersonation* acting) { delete acting; }

int rpcrdma_thread_seteuid(uid_t uid) { return rpcrdma::detail::set_thread_euid(uid) ? 0 : -1; }
int rpcrdma_thread_setegid(gid_t gid) { return rpcrdma::detail::set_thread_egid(gid) ? 0 : -1; }
int rpcrdma_thread_setgroups(size_t count, const gid_t* groups) {
    return rpcrdma::detail::set_thread_groups({groups, count}) ? 0 : -1;
}
