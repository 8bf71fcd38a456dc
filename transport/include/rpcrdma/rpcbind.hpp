#pragma once
/// rpcbind (RFC 1833), through libtirpc. Everything here blocks, for at most its time limit.
/// `tcp` has the netids "tcp" and "tcp6", and the other transports "rdma" and "rdma6" (RFC 8166, section 5).

#include <rpcrdma/address.hpp>

#include <chrono>
#include <string>
#include <vector>

namespace rpcrdma {

/// Entries in this host's rpcbind, which are withdrawn when this object ends. It is for one thread at a time.
class RPCRDMA_API rpcbind_registration {
public:
    rpcbind_registration() = default;
    rpcbind_registration(const rpcbind_registration&) = delete;
    rpcbind_registration& operator=(const rpcbind_registration&) = delete;
    ~rpcbind_registration();

    /// Registers an address that server::listen() returned; `[::]` for IPv4 too. Of several with one netid the first
    /// counts. Entries of that program and version at whose port nothing listens are a dead server's, and are removed.
    /// Fails with errc::rpcbind_refused if another process serves it, on whichever netid, or rpcbind says no; and with
    /// errc::rpcbind_unreachable. A failure adds no entry, and leaves those of a live server.
    [[nodiscard]] std::error_code add(std::uint32_t program, std::uint32_t version, const address& bound);
    /// Works as add() does, but a live server may keep other netids, as when a gateway offers RDMA in front of its TCP.
    [[nodiscard]] std::error_code add_beside(std::uint32_t program, std::uint32_t version, const address& bound);
    /// Removes every entry that was added, unless another server has taken it over. After a failed add(), this makes
    /// the registration all or nothing.
    void withdraw() noexcept;

private:
    struct entry {
        std::uint32_t program;
        std::uint32_t version;
        std::string netid;
        std::string where;
        /// Another process listened there when it was added.
        bool by_proxy;
    };

    [[nodiscard]] std::error_code add(std::uint32_t program, std::uint32_t version, const address& bound, bool beside);
    void withdraw_to(std::size_t count) noexcept;

    std::vector<entry> entries_;
};

/// Asks the rpcbind of `server.host` for the port of that program on `server.scheme`.
/// Fails with errc::host_not_found, errc::rpcbind_unreachable or errc::not_registered.
RPCRDMA_API result<std::uint16_t> rpcbind_look_up(const address& server, std::uint32_t program, std::uint32_t version,
                                                  std::chrono::milliseconds timeout = std::chrono::seconds{10});

}  // namespace rpcrdma
