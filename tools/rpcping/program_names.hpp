#pragma once

#include "ping_program.hpp"
#include "tools/common/input.hpp"

#include <map>
#include <stdexcept>

namespace rpcping {

/// A number, or a name such as nfs. Throws std::invalid_argument.
inline std::uint32_t parse_program(std::string_view text) {
    const std::map<std::string, std::uint32_t> programs{
        {"nfs", 100003},    {"mount", 100005},      {"mountd", 100005},  {"nfs_acl", 100227},    {"nlockmgr", 100021},
        {"status", 100024}, {"portmapper", 100000}, {"rpcbind", 100000}, {"ping", ping::program}};
    if (const auto named = programs.find(tools::lower_case(text)); named != programs.end()) { return named->second; }
    try {
        return static_cast<std::uint32_t>(tools::parse_number(text, 0, UINT32_MAX));
    } catch (const std::invalid_argument& wrong) {
        throw std::invalid_argument{std::string{wrong.what()} +
                                    "; the names are nfs, nfs_acl, mount, nlockmgr, status, rpcbind and ping"};
    }
}

}  // namespace rpcping
