#pragma once

#include "tools/conform/service.hpp"

#include <array>

namespace conform::nfs4 {

/// Who calls, and in which minor version.
struct identity {
    std::uint32_t minor_version = 1;
    words credential = {};
    /// The client's name for itself (RFC 5661, section 2.4).
    std::string owner = {};
};

/// What has been prepared on an NFSv4 server.
struct files {
    identity caller;
    blob folder = {};
    /// A file to write to, and one that holds `data`.
    blob written = {};
    blob read = {};
    blob data = {};
    /// A file for the READs that a server must refuse. One that goes wrong there may spoil the file, which would fail
    /// every later check that reads it.
    blob spare = {};
    /// A symbolic link, and its text.
    blob link = {};
    blob link_text = {};
    /// A folder that holds listed_names().
    blob listed = {};
    /// What the attributes maxread and maxwrite allow, and a session too.
    std::uint32_t max_read_bytes = service::max_bytes;
    std::uint32_t max_write_bytes = service::max_bytes;
};

/// Together they are far above any threshold that the checks name.
std::vector<std::string> listed_names();

/// The names that the checks may leave in the folder.
inline constexpr const char* chunked_link_name = "chunked-link";
inline constexpr const char* replayed_link_name = "replayed-link";
/// Each recall has a file of its own, as a server may refuse to delegate one that it has just recalled.
inline constexpr std::array recalled_names{"recalled-1", "recalled-2", "recalled-3"};
/// No check makes this one.
inline constexpr const char* missing_name = "missing";

/// READ, WRITE and LOOKUP in a COMPOUND, for the checks that suit any program.
std::unique_ptr<service> make_service(files prepared);

}  // namespace conform::nfs4
