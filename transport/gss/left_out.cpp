/// Stands in for mechanism.cpp in a build without Kerberos.

#include "transport/gss/mechanism.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail::gss {

result<std::shared_ptr<context>> make_initiator(const std::string& /*service*/) { return errc::kerberos_left_out; }
result<std::shared_ptr<context>> make_acceptor(const std::string& /*keytab*/) { return errc::kerberos_left_out; }
std::error_code check_keytab(const std::string& /*keytab*/) { return errc::kerberos_left_out; }
std::error_code cause_of(std::uint32_t /*major*/, std::uint32_t /*minor*/) noexcept { return errc::kerberos_left_out; }

}  // namespace rpcrdma::detail::gss
