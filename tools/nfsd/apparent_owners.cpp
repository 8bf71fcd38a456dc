#include "apparent_owners.hpp"

#include <fmt/core.h>

#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <charconv>

namespace nfsd {
namespace {

constexpr std::string_view prefix = "user.rpcrdma.owner.";

std::string label_of(const owner& apparent) { return fmt::format("{}{}.{}", prefix, apparent.uid, apparent.gid); }

std::optional<owner> parse_label(std::string_view name) {
    if (!name.starts_with(prefix)) { return std::nullopt; }
    owner found;
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), found.uid);
    std::from_chars(name.data() + name.rfind('.') + 1, name.data() + name.size(), found.gid);
    return name == label_of(found) ? std::optional{found} : std::nullopt;
}

std::optional<owner> read_label(const node& file) {
    constexpr std::size_t usual_bytes = 256;
    std::string names(usual_bytes, '\0');
    ssize_t size = ::listxattr(file.path().c_str(), names.data(), names.size());
    if (size < 0 && errno == ERANGE) {
        names.resize(XATTR_LIST_MAX);
        size = ::listxattr(file.path().c_str(), names.data(), names.size());
    }
    require_or_errno(size >= 0 || errno != ENOMEM);
    for (ssize_t at = 0; at < size;) {
        const std::string_view name{&names[at]};
        if (const auto found = parse_label(name)) { return found; }
        at += std::ssize(name) + 1;
    }
    return std::nullopt;
}

}  // namespace

void apparent_owners::show(node& file, waiting waits) {
    if (file.attributes().uid != ::geteuid()) { return; }
    const auto labelled = labels_.get(file.id(), file, waits, [&] { return read_label(file); });
    if (labelled) { return file.show_owner(*labelled); }
    const std::lock_guard lock{mutex_};
    if (const owner* known = in_memory_.use(file.id())) { file.show_owner(*known); }
}

void apparent_owners::assign(node& file, const owner& apparent) {
    const std::optional<owner> before = read_label(file);
    const std::string label = label_of(apparent);
    const std::string old_label = before && before != apparent ? label_of(*before) : "";
    if (file.despite_mode([&] { return ::setxattr(file.path().c_str(), label.c_str(), "", 0, 0); }) != 0) {
        // Links and special files get EPERM.
        require_or_errno(errno == EPERM || errno == EOPNOTSUPP);
        const std::lock_guard lock{mutex_};
        in_memory_.put(file.id(), apparent, max_in_memory_);
    } else if (!old_label.empty()) {
        checked(file.despite_mode([&] { return ::removexattr(file.path().c_str(), old_label.c_str()); }));
    }
    file.show_owner(apparent);
}

}  // namespace nfsd
