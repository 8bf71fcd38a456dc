#include "nfs_refusal.hpp"

#include "nfs_path.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rpcping {
namespace {

using rpcrdma::security;

/// The flavor of each level of security. Those of Kerberos are from RFC 2623, section 2.2.
constexpr std::array<std::uint32_t, 5> flavor_numbers{0, 1, 390003, 390004, 390005};

bool takes(const nfs_identity& who, security level) {
    return std::ranges::count(who.flavors, flavor_numbers.at(static_cast<std::size_t>(level))) > 0;
}

std::string denial_cure(const nfs_identity& who) {
    if (std::string cure = level_cure(who); !cure.empty()) { return cure; }
    if (who.level != security::sys) {
        return "the ticket's principal may not do that; choose another place with --file";
    }
    return fmt::format("{}; choose another user with --uid and --gid, or another place with --file",
                       who.uid == 0 ? "the calls are root's, which most servers squash to nobody"
                                    : fmt::format("the calls are those of user {}", who.uid));
}

std::string cure_for(const nfs_identity& who, nfs3::status code) {
    using enum nfs3::status;
    switch (code) {
    case perm:
    case acces: return denial_cure(who);
    case rofs: return "the export is read-only, so give --op read a --file that exists";
    case noent: return "--file is a path below the export";
    case nospc:
    case dquot:
    case fbig: return "lower --file-size";
    case stale: return "the file has been removed, or the export withdrawn";
    case jukebox: return "the server is busy, or is fetching the file; try again";
    default: return {};
    }
}

/// The names come from the server, so they are quoted and few.
std::string listed(const std::vector<std::string>& names) {
    constexpr std::ptrdiff_t most = 8;
    const std::ptrdiff_t shown = std::min(most, std::ssize(names));
    return fmt::format("{:?}{}", fmt::join(names.begin(), names.begin() + shown, ", "),
                       shown < std::ssize(names) ? fmt::format(" and {} more", std::ssize(names) - shown) : "");
}

}  // namespace

std::string describe(nfs3::status code) {
    return fmt::format("{} ({})", to_string(code), std::generic_category().message(to_errno(code)));
}

std::string level_cure(const nfs_identity& who) {
    // An export that lists AUTH_NONE takes any flavor, as the anonymous user (RFC 2623, section 2.5).
    if (takes(who, who.level) || takes(who, security::none)) { return {}; }
    std::vector<std::string_view> levels;
    for (const security each : {security::krb5, security::krb5i, security::krb5p}) {
        if (takes(who, each)) { levels.push_back(to_string(each)); }
    }
    if (!levels.empty()) { return fmt::format("the export takes --sec {}", fmt::join(levels, " or ")); }
    return takes(who, security::sys) ? "the export takes no Kerberos, so leave out --sec" : "";
}

failure nfs_refusal(const nfs_identity& who, std::string_view doing, nfs3::status code) {
    const std::string cure = cure_for(who, code);
    return {"nfs", fmt::format("{}: {}{}{}", doing, describe(code), cure.empty() ? "" : "; ", cure)};
}

failure mount_refusal(std::string_view path, std::string_view reason, bool may_be_port,
                      const std::vector<rpcrdma::mount3::export_entry>& exports) {
    std::vector<std::string> paths;
    const rpcrdma::mount3::export_entry* nearest = nullptr;
    for (const auto& each : exports) {
        paths.push_back(each.directory);
        if (is_within(each.directory, path) && (nearest == nullptr || is_within(nearest->directory, each.directory))) {
            nearest = &each;
        }
    }
    std::string message = fmt::format("MOUNT refuses {}: {}", path, reason);
    if (nearest == nullptr && !exports.empty()) { return {"mount", message + "; the server exports " + listed(paths)}; }
    if (nearest == nullptr) {
        message += "; the server lists no export to this host";
    } else {
        message += fmt::format("; {:?} is exported to {}", std::string_view{nearest->directory},
                               nearest->groups.empty() ? "everyone" : listed(nearest->groups));
        if (!is_within(path, nearest->directory)) { message += ", and --file names what lies below it"; }
    }
    return {"mount", may_be_port ? fmt::format("{}; {}", message, reserved_port_cure) : message};
}

}  // namespace rpcping
