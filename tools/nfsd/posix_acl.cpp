#include "posix_acl.hpp"

#include <boost/endian/arithmetic.hpp>

#include <linux/limits.h>
#include <sys/xattr.h>

#include <cstring>

namespace nfsd {
namespace {

using boost::endian::little_uint16_t;
using boost::endian::little_uint32_t;

/// The attribute is a version, and then entries.
const little_uint32_t stored_version = 2;

struct stored_entry {
    little_uint16_t tag;
    little_uint16_t rights;
    little_uint32_t id;
};

const char* attribute_of(acl_kind kind) noexcept {
    return kind == acl_kind::access ? "system.posix_acl_access" : "system.posix_acl_default";
}

bool means_none(int error_number) noexcept { return error_number == ENODATA || error_number == EOPNOTSUPP; }

}  // namespace

posix_acl read_acl(const node& file, acl_kind kind) {
    if (file.is_stand_in()) { return {}; }
    constexpr std::size_t usual_bytes = 256;
    std::vector<std::byte> stored(usual_bytes);
    ssize_t size = ::getxattr(file.path().c_str(), attribute_of(kind), stored.data(), stored.size());
    if (size < 0 && errno == ERANGE) {
        stored.resize(XATTR_SIZE_MAX);
        size = ::getxattr(file.path().c_str(), attribute_of(kind), stored.data(), stored.size());
    }
    if (size < 0 && means_none(errno)) { return {}; }
    stored.resize(checked(size));

    posix_acl list;
    stored_entry next{};
    for (std::size_t at = sizeof stored_version; at + sizeof next <= stored.size(); at += sizeof next) {
        std::memcpy(&next, &stored[at], sizeof next);
        list.push_back({acl_tag{next.tag.value()}, next.id, next.rights});
    }
    return list;
}

posix_acl effective_acl(const node& file) {
    if (posix_acl own = read_acl(file, acl_kind::access); !own.empty()) { return own; }
    const auto bits = [&](unsigned shift) { return static_cast<std::uint16_t>(file.attributes().mode >> shift & 7U); };
    return {{acl_tag::owner, 0, bits(6)}, {acl_tag::owning_group, 0, bits(3)}, {acl_tag::other, 0, bits(0)}};
}

void write_acl(const node& file, acl_kind kind, const posix_acl& list) {
    const auto lock = node::lock_for_mode_change();
    if (list.empty()) {
        require_or_errno(::removexattr(file.path().c_str(), attribute_of(kind)) == 0 || means_none(errno));
        return;
    }
    std::vector<std::byte> stored(sizeof stored_version + list.size() * sizeof(stored_entry));
    std::memcpy(stored.data(), &stored_version, sizeof stored_version);
    std::size_t at = sizeof stored_version;
    for (const acl_entry& each : list) {
        const stored_entry next{static_cast<std::uint16_t>(each.tag), each.rights, each.id};
        std::memcpy(&stored[at], &next, sizeof next);
        at += sizeof next;
    }
    checked(::setxattr(file.path().c_str(), attribute_of(kind), stored.data(), stored.size(), 0));
}

bool is_valid(const posix_acl& list) noexcept {
    using enum acl_tag;
    const auto count = [&](acl_tag tag) { return std::ranges::count(list, tag, &acl_entry::tag); };
    const auto named = count(user) + count(group);
    const auto same_subject = [](const acl_entry& one, const acl_entry& next) {
        return one.tag == next.tag && one.id == next.id;
    };
    return count(owner) == 1 && count(owning_group) == 1 && count(other) == 1 && count(mask) <= 1 &&
           (named == 0 || count(mask) == 1) && std::ssize(list) == 3 + count(mask) + named &&
           std::ranges::adjacent_find(list, same_subject) == list.end();
}

}  // namespace nfsd
