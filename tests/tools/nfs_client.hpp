#pragma once

#include "tests/support/endpoints.hpp"
#include "tools/nfsd/acl_program.hpp"

#include <rpcrdma/mount3.hpp>

namespace rpcrdma::test {

using nfs3::status;

/// Requires that a call succeeded, and returns what came with that.
template <class Ok, class Failed>
Ok ok(const nfs3::outcome<Ok, Failed>& results) {
    REQUIRE(results.discriminant() == status::ok);
    return *results.template get_if<Ok>();
}

template <class Results>
status code(const Results& results) {
    if constexpr (requires { results.code; }) {
        return results.code;
    } else {
        return results.discriminant();
    }
}

/// Our client, making NFS calls one at a time.
class nfs_client {
public:
    nfs_client(const address& nfs, const address& mount, const client_security& protection = {})
        : place_{make_real_world(nfs)},
          rpc{*place_, nfs, {.security = protection}},
          mounts_{*place_, mount},
          has_kerberos_{protection.level >= security::krb5} {}

    void become(const auth_sys& identity) { credential = make_credential(identity).value(); }

    template <class Arguments, class Results>
    call_handle<Results> start(const procedure<Arguments, Results>& called,
                               const std::type_identity_t<Arguments>& arguments, call_options options = {}) {
        options.program = nfs3::program;
        options.version = nfs3::version;
        if (!has_kerberos_) { options.credential = &credential; }
        return rpc.start(called, arguments, options);
    }
    template <class Arguments, class Results>
    Results operator()(const procedure<Arguments, Results>& called, const std::type_identity_t<Arguments>& arguments,
                       const call_options& options = {}) {
        const auto call = start(called, arguments, options);
        const std::error_code error = rpc.wait(call);
        INFO("procedure " << called.number << ": " << error.message());
        REQUIRE_FALSE(error);
        return std::move(*call->got);
    }
    template <class Arguments, class Results>
    Results ask_acls(const procedure<Arguments, Results>& called, const std::type_identity_t<Arguments>& arguments) {
        return *rpc.call(
            called, arguments,
            {.program = nfsd::nfsacl::program, .version = nfsd::nfsacl::version, .credential = &credential});
    }
    template <class Arguments, class Results>
    Results ask_mount(const procedure<Arguments, Results>& called,
                      const std::type_identity_t<Arguments>& arguments = {}) {
        return *mounts_.call(
            called, arguments,
            {.program = rpcrdma::mount3::program, .version = rpcrdma::mount3::version, .credential = &credential});
    }

    nfs3::handle mount(const std::string& path) { return ok(ask_mount(rpcrdma::mount3::mnt, path)).root; }
    nfs3::handle find(const nfs3::handle& directory, const std::string& name) {
        return ok((*this)(nfs3::lookup, {directory, name})).object;
    }
    nfs3::attributes attributes(const nfs3::handle& file) { return ok((*this)(nfs3::getattr, file)); }
    auto try_create(const nfs3::handle& directory, const std::string& name, std::uint32_t mode = 0644) {
        return (*this)(nfs3::create,
                       {{directory, name}, {nfs3::create_mode::guarded, nfs3::new_attributes{.mode = mode}}});
    }
    nfs3::handle create(const nfs3::handle& directory, const std::string& name, std::uint32_t mode = 0644) {
        return *ok(try_create(directory, name, mode)).object;
    }
    nfs3::handle mkdir(const nfs3::handle& directory, const std::string& name, std::uint32_t mode = 0755) {
        return *ok((*this)(nfs3::mkdir, {{directory, name}, {.mode = mode}})).object;
    }
    auto write(const nfs3::handle& file, std::uint64_t offset, const xdr::bytes& data, nfs3::stability stable = {},
               const call_options& options = {}) {
        return (*this)(nfs3::write, {file, offset, ping::size_of(data), stable, data}, options);
    }
    [[nodiscard]] world& place() const { return *place_; }

private:
    std::unique_ptr<world> place_;

public:
    test_client rpc;
    opaque_auth credential = make_credential({}).value();

private:
    test_client mounts_;
    bool has_kerberos_;
};

}  // namespace rpcrdma::test
