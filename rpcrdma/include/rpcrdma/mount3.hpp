#pragma once
/// MOUNT version 3 (RFC 1813, appendix I). Its statuses are those of NFS, and it runs on TCP even where NFS is on RDMA
/// (RFC 8267, section 5.1).

#include <rpcrdma/nfs3.hpp>

namespace rpcrdma::mount3 {

inline constexpr std::uint32_t program = 100005;
inline constexpr std::uint32_t version = 3;
inline constexpr std::uint32_t max_path_bytes = 1024;

using path = xdr::bounded<std::string, max_path_bytes>;

struct mounted {
    nfs3::handle root = {};
    std::vector<std::uint32_t> flavors = {};
};

struct client_entry {
    std::string host = {};
    path directory = {};
};

struct export_entry {
    path directory = {};
    xdr::list<std::string> groups = {};
};

inline constexpr procedure<> null{0};
inline constexpr procedure<path, nfs3::outcome<mounted, xdr::none>> mnt{1};
inline constexpr procedure<xdr::none, xdr::list<client_entry>> dump{2, 64 * 1024};
inline constexpr procedure<path> umnt{3};
inline constexpr procedure<> umntall{4};
inline constexpr procedure<xdr::none, xdr::list<export_entry>> exports{5, 64 * 1024};

}  // namespace rpcrdma::mount3
