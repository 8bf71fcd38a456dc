#pragma once
/// The arguments of the NFSv4 operations that the checks use (RFC 7530, section 16, and RFC 5661, section 18).

#include "tools/conform/words.hpp"

#include <optional>
#include <string>

namespace conform::nfs4 {

inline constexpr std::uint32_t version = 4;
inline constexpr std::uint32_t compound_procedure = 1;

enum class op : std::uint32_t {
    close = 4,
    create = 6,
    delegreturn = 8,
    getattr = 9,
    getfh = 10,
    lookup = 15,
    open = 18,
    open_confirm = 20,
    putfh = 22,
    putrootfh = 24,
    read = 25,
    readdir = 26,
    readlink = 27,
    remove = 28,
    setattr = 34,
    setclientid = 35,
    setclientid_confirm = 36,
    write = 38,
    bind_conn_to_session = 41,
    exchange_id = 42,
    create_session = 43,
    destroy_session = 44,
    sequence = 53,
    destroy_clientid = 57,
    reclaim_complete = 58,
};

/// Those that the checks tell apart. A server may send any other.
enum class status : std::uint32_t {
    ok = 0,
    noent = 2,
    notsupp = 10004,
    delay = 10008,
    grace = 10013,
    badxdr = 10036,
    rep_too_big = 10066,
};

std::string name_of(op code);
std::string name_of(status code);

/// Bits of the first word of an attribute bitmap.
inline constexpr std::uint32_t size_attribute = 1U << 4U;
inline constexpr std::uint32_t maxread_attribute = 1U << 30U;
inline constexpr std::uint32_t maxwrite_attribute = 1U << 31U;

inline constexpr std::size_t stateid_words = 4;
inline constexpr std::size_t session_id_words = 4;
inline constexpr std::size_t verifier_words = 2;
inline constexpr std::size_t change_info_words = 5;

struct operation {
    op code;
    words arguments = {};
    /// Where in those the length word of a DDP-eligible item is (RFC 8267, section 6.1).
    std::optional<std::size_t> eligible = {};
};

using operations = std::vector<operation>;

/// An XDR string.
words text(std::string_view value);

operation putfh(const blob& handle);
operation lookup(std::string_view name);
operation remove(std::string_view name);
operation getattr(const words& bitmap);
operation readdir(std::uint32_t max_bytes);
operation create_folder(std::string_view name, std::uint32_t mode);
operation create_link(std::string_view name, const blob& link_text);

/// These three use the anonymous stateid, so that no check needs an open file.
operation read(std::uint32_t offset, std::uint32_t count);
operation write(std::uint32_t offset, const blob& data);
operation truncate();

enum class share : std::uint32_t { read = 1, both = 3, read_with_delegation = 0x101 };

/// With a mode it creates the file. Each name has an open-owner of its own, so every sequence starts at 0.
operation open(const words& client_id, std::string_view name, share access, std::optional<std::uint32_t> mode);

}  // namespace conform::nfs4
