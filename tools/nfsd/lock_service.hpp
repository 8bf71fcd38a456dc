#pragma once
/// The Network Lock Manager, version 4 (RFC 1813, appendix II), which grants nothing. A client that finds no lock
/// manager at all waits for one for good; one that gets this answer fails the lock with ENOLCK.

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

namespace nfsd::nlm {

inline constexpr std::uint32_t program = 100021;
inline constexpr std::uint32_t version = 4;

void refuse_locks(const rpcrdma::log_sink& log, rpcrdma::request call);

}  // namespace nfsd::nlm
