#pragma once
/// The Network Lock Manager, version 4 (RFC 1813, appendix II), which grants nothing. A client that finds no lock
/// manager at all waits for one for good; one that gets this answer fails the lock with ENOLCK.

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

namespace nfsd::nlm {

inline constexpr std::uint32_t program = 100021;
inline constexpr std::uint32_t version = 4;

void refuse_locks(const rpcrdma::log_sink& log, rpcrdma::request call);

/// A host that mounts NFSv3 itself runs the kernel's lock manager, which takes our place in rpcbind. That one holds a
/// client's calls until the MOUNT server has named the client to the kernel. Once this has done so, it refuses each
/// lock, as it knows none of our handles. It takes root, and otherwise does nothing.
void name_to_kernel_lock_manager(const std::string& host);

}  // namespace nfsd::nlm
