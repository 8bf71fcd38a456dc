#include "operations.hpp"

#include <fmt/core.h>

#include <map>

namespace conform::nfs4 {
namespace {

words anonymous_stateid() { return words(stateid_words); }

words mode_attribute(std::uint32_t mode) {
    constexpr std::uint32_t in_second_word = 1U << 1U;
    return {2, 0, in_second_word, 4, mode};
}

}  // namespace

std::string name_of(op code) {
    switch (code) {
    case op::close: return "CLOSE";
    case op::create: return "CREATE";
    case op::delegreturn: return "DELEGRETURN";
    case op::getattr: return "GETATTR";
    case op::getfh: return "GETFH";
    case op::lookup: return "LOOKUP";
    case op::open: return "OPEN";
    case op::open_confirm: return "OPEN_CONFIRM";
    case op::putfh: return "PUTFH";
    case op::putrootfh: return "PUTROOTFH";
    case op::read: return "READ";
    case op::readdir: return "READDIR";
    case op::readlink: return "READLINK";
    case op::remove: return "REMOVE";
    case op::setattr: return "SETATTR";
    case op::setclientid: return "SETCLIENTID";
    case op::setclientid_confirm: return "SETCLIENTID_CONFIRM";
    case op::write: return "WRITE";
    case op::bind_conn_to_session: return "BIND_CONN_TO_SESSION";
    case op::exchange_id: return "EXCHANGE_ID";
    case op::create_session: return "CREATE_SESSION";
    case op::destroy_session: return "DESTROY_SESSION";
    case op::sequence: return "SEQUENCE";
    case op::destroy_clientid: return "DESTROY_CLIENTID";
    case op::reclaim_complete: return "RECLAIM_COMPLETE";
    }
    return fmt::format("operation {}", static_cast<std::uint32_t>(code));
}

std::string name_of(status code) {
    static const std::map<std::uint32_t, std::string_view> names{{1, "PERM"},
                                                                 {2, "NOENT"},
                                                                 {5, "IO"},
                                                                 {13, "ACCESS"},
                                                                 {17, "EXIST"},
                                                                 {20, "NOTDIR"},
                                                                 {21, "ISDIR"},
                                                                 {22, "INVAL"},
                                                                 {27, "FBIG"},
                                                                 {28, "NOSPC"},
                                                                 {30, "ROFS"},
                                                                 {66, "NOTEMPTY"},
                                                                 {69, "DQUOT"},
                                                                 {70, "STALE"},
                                                                 {10004, "NOTSUPP"},
                                                                 {10005, "TOOSMALL"},
                                                                 {10006, "SERVERFAULT"},
                                                                 {10008, "DELAY"},
                                                                 {10013, "GRACE"},
                                                                 {10016, "WRONGSEC"},
                                                                 {10018, "RESOURCE"},
                                                                 {10021, "MINOR_VERS_MISMATCH"},
                                                                 {10036, "BADXDR"},
                                                                 {10044, "OP_ILLEGAL"},
                                                                 {10052, "BADSESSION"},
                                                                 {10063, "SEQ_MISORDERED"},
                                                                 {10065, "REQ_TOO_BIG"},
                                                                 {10066, "REP_TOO_BIG"},
                                                                 {10067, "REP_TOO_BIG_TO_CACHE"},
                                                                 {10068, "RETRY_UNCACHED_REP"},
                                                                 {10070, "TOO_MANY_OPS"},
                                                                 {10076, "SEQ_FALSE_RETRY"}};
    if (code == status::ok) { return "NFS4_OK"; }
    const auto number = static_cast<std::uint32_t>(code);
    return names.contains(number) ? fmt::format("NFS4ERR_{}", names.at(number)) : fmt::format("the status {}", number);
}

words text(std::string_view value) { return opaque(std::as_bytes(std::span{value})); }

operation putfh(const blob& handle) { return {op::putfh, opaque(handle)}; }
operation lookup(std::string_view name) { return {op::lookup, text(name)}; }
operation remove(std::string_view name) { return {op::remove, text(name)}; }

operation getattr(const words& bitmap) {
    return {op::getattr, words{static_cast<std::uint32_t>(bitmap.size())} + bitmap};
}

operation readdir(std::uint32_t max_bytes) {
    return {op::readdir, hyper(0) + words(verifier_words) + words{max_bytes, max_bytes, 1, size_attribute}};
}

operation create_folder(std::string_view name, std::uint32_t mode) {
    constexpr std::uint32_t directory = 2;
    return {op::create, words{directory} + text(name) + mode_attribute(mode)};
}

operation create_link(std::string_view name, const blob& link_text) {
    constexpr std::uint32_t symbolic_link = 5;
    return {op::create, words{symbolic_link} + opaque(link_text) + text(name) + mode_attribute(0777), 1};
}

operation read(std::uint32_t offset, std::uint32_t count) {
    return {op::read, anonymous_stateid() + hyper(offset) + words{count}};
}

operation write(std::uint32_t offset, const blob& data) {
    constexpr std::uint32_t unstable = 0;
    const words start = anonymous_stateid() + hyper(offset) + words{unstable};
    return {op::write, start + opaque(data), start.size()};
}

operation truncate() { return {op::setattr, anonymous_stateid() + words{1, size_attribute, 8} + hyper(0)}; }

operation open(const words& client_id, std::string_view name, share access, std::optional<std::uint32_t> mode) {
    constexpr std::uint32_t deny_none = 0;
    constexpr std::uint32_t unchecked = 0;
    constexpr std::uint32_t claim_by_name = 0;
    const words how = mode ? words{1, unchecked} + mode_attribute(*mode) : words{0};
    return {op::open, words{0, static_cast<std::uint32_t>(access), deny_none} + client_id + text(name) + how +
                          words{claim_by_name} + text(name)};
}

}  // namespace conform::nfs4
