#pragma once
/// Turns what MOUNT or NFS has refused into the likely cause and its cure.

#include "nfs_target.hpp"
#include "report.hpp"

#include <rpcrdma/mount3.hpp>

namespace rpcping {

inline constexpr std::string_view reserved_port_cure =
    "the server may demand a reserved port, which takes root or CAP_NET_BIND_SERVICE here, or `insecure` on the export";

/// Such as "NFS3ERR_ACCES (Permission denied)".
std::string describe(nfs3::status code);
/// Servers differ in which of the two they give.
constexpr bool is_denial(nfs3::status code) noexcept {
    return code == nfs3::status::perm || code == nfs3::status::acces;
}

/// The cure, if the export does not take our level of security, and otherwise nothing.
std::string level_cure(const nfs_identity& who);
/// `doing` is such as "READ of /export/file".
failure nfs_refusal(const nfs_identity& who, std::string_view doing, nfs3::status code);
/// `exports` is the server's list, which is empty if it gave none.
failure mount_refusal(std::string_view path, std::string_view reason, bool may_be_port,
                      const std::vector<rpcrdma::mount3::export_entry>& exports);

/// Returns what comes with success, or throws run_failure.
template <class Ok, class Failed>
Ok success_of(const nfs3::outcome<Ok, Failed>& results, const nfs_identity& who, std::string_view doing) {
    if (const Ok* ok = results.template get_if<Ok>()) { return *ok; }
    throw run_failure{nfs_refusal(who, doing, results.discriminant())};
}

}  // namespace rpcping
