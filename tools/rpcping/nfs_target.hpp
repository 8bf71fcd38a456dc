#pragma once

#include <rpcrdma/auth.hpp>
#include <rpcrdma/nfs3.hpp>
#include <rpcrdma/security.hpp>

namespace rpcping {

namespace nfs3 = rpcrdma::nfs3;

/// Who the calls come from, and whom the export takes.
struct nfs_identity {
    rpcrdma::security level = rpcrdma::security::sys;
    std::uint32_t uid = 0;
    /// It is AUTH_NONE with Kerberos.
    rpcrdma::opaque_auth credential = {};
    bool reserved_port = false;
    /// The flavors that MOUNT has listed.
    std::vector<std::uint32_t> flavors = {};
};

struct nfs_file {
    /// Its whole path on the server.
    std::string path;
    /// The export's root is "." in itself.
    nfs3::place place;
    nfs3::handle handle;
    nfs3::attributes attributes;

    /// A server may give one file several handles (RFC 1813, section 2.6).
    [[nodiscard]] bool is(const nfs3::lookup_ok& found) const {
        return found.object == handle || (found.of_object && found.of_object->file_id == attributes.file_id);
    }
};

/// What the workers call. They share it, and it does not change while they run.
struct nfs_target {
    nfs_identity identity;
    /// READ and WRITE have one.
    std::vector<nfs_file> files;
    /// They go round this much of it.
    std::uint64_t span_bytes = 0;
    /// What that part holds, for READs that are verified.
    rpcrdma::xdr::bytes contents;
    bool is_scratch = false;
    nfs3::stability stability = nfs3::stability::unstable;
};

}  // namespace rpcping
