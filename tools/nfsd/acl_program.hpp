#pragma once
/// NFSACL version 3, by which Linux and Solaris carry POSIX ACLs beside NFSv3, on the same connection. No RFC defines
/// it. None of its items is eligible for direct placement (RFC 8267, section 5.2).

#include <rpcrdma/nfs3.hpp>

namespace nfsd::nfsacl {

namespace nfs3 = rpcrdma::nfs3;
using rpcrdma::procedure;

inline constexpr std::uint32_t program = 100227;
inline constexpr std::uint32_t version = 3;
inline constexpr std::uint32_t max_entries = 1024;

/// The bits of a mask: which lists, or counts alone, are meant.
inline constexpr std::uint32_t access_list = 1, access_count = 2, default_list = 4, default_count = 8;
/// Added to the tag of each entry of a default list.
inline constexpr std::uint32_t default_tag = 0x1000;

struct entry {
    std::uint32_t tag = 0;
    std::uint32_t id = 0;
    std::uint32_t rights = 0;

    bool operator==(const entry&) const = default;
};

struct list {
    std::uint32_t count = 0;
    rpcrdma::xdr::bounded<std::vector<entry>, max_entries> entries = {};
};

struct lists {
    std::uint32_t mask = 0;
    list access = {};
    list inherited = {};
};

struct getacl_args {
    nfs3::handle object = {};
    std::uint32_t mask = 0;
};

struct getacl_ok {
    nfs3::post_attributes of_object = {};
    lists found = {};
};

struct setacl_args {
    nfs3::handle object = {};
    lists wanted = {};
};

struct setacl_result {
    nfs3::status code = nfs3::status::ok;
    nfs3::post_attributes of_object = {};
};

inline constexpr procedure<> null{0};
inline constexpr procedure<getacl_args, nfs3::outcome<getacl_ok, nfs3::post_attributes>> getacl{
    .number = 1, .max_reply_bytes = 128 + 2 * max_entries * sizeof(entry), .idempotent = true};
inline constexpr procedure<setacl_args, setacl_result> setacl{2};

}  // namespace nfsd::nfsacl
