#include "mount_service.hpp"

#include "lock_service.hpp"

#include <rpcrdma/mount3.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace nfsd {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_listed_mounts = 1024;

/// Without the empty ones and ".".
std::vector<std::string> parts_of(const fs::path& path) {
    std::vector<std::string> parts;
    for (const fs::path& part : path) {
        if (!part.empty() && part != ".") { parts.push_back(part); }
    }
    return parts;
}

}  // namespace

mount_service::mount_service(export_tree& tree, const settings& chosen)
    : tree_{tree}, settings_{chosen}, names_{tree.path(), fs::absolute(chosen.directory)} {
    if (tree.path().size() > rpcrdma::mount3::max_path_bytes) {
        throw std::runtime_error{
            fmt::format("{}: MOUNT takes paths of at most {} bytes", tree.path(), rpcrdma::mount3::max_path_bytes)};
    }
}

void mount_service::operator()(rpcrdma::request call) {
    const std::string host = call.connection().remote.host;
    const bool allowed = settings_.allowed.allows(host);
    switch (call.procedure()) {
    case rpcrdma::mount3::null.number: return call.reply();
    case rpcrdma::mount3::mnt.number:
        if (allowed) { return mount(call); }
        warn(fmt::format("refused a mount from {}; to serve it, add --allow {}", host, host));
        return call.reply(decltype(rpcrdma::mount3::mnt)::results_type{status::acces});
    case rpcrdma::mount3::dump.number: {
        rpcrdma::xdr::list<rpcrdma::mount3::client_entry> all;
        for (const auto& [client, path] : allowed ? mounts_ : decltype(mounts_){}) { all.push_back({client, path}); }
        return call.reply(all);
    }
    case rpcrdma::mount3::umnt.number: {
        const auto path = call.decode<rpcrdma::mount3::path>();
        if (!path) { return call.fail(path.error()); }
        if (mounts_.erase({host, *path}) > 0) { notice(fmt::format("{} unmounted {:?}", host, *path)); }
        return call.reply();
    }
    case rpcrdma::mount3::umntall.number:
        std::erase_if(mounts_, [&](const auto& each) { return each.first == host; });
        return call.reply();
    case rpcrdma::mount3::exports.number: {
        const std::vector<std::string> groups = settings_.allowed.names();
        rpcrdma::xdr::list<rpcrdma::mount3::export_entry> all;
        if (allowed) { all.push_back({tree_.path(), {groups.begin(), groups.end()}}); }
        return call.reply(all);
    }
    default: return call.fail(rpcrdma::errc::procedure_unavailable);
    }
}

/// A client takes the first that it can. Kerberos's levels have the numbers of RFC 2623, section 2.2.
std::vector<std::uint32_t> mount_service::flavors_of(const std::vector<rpcrdma::security>& levels) {
    constexpr std::array<std::uint32_t, 5> numbers{0, 1, 390003, 390004, 390005};
    std::vector<std::uint32_t> flavors;
    for (const rpcrdma::security each : levels.empty() ? std::vector{rpcrdma::security::sys} : levels) {
        flavors.push_back(numbers[static_cast<std::size_t>(each)]);
    }
    return flavors;
}

void mount_service::mount(rpcrdma::request& call) {
    using results = decltype(rpcrdma::mount3::mnt)::results_type;
    const auto path = call.decode<rpcrdma::mount3::path>();
    if (!path) { return call.fail(path.error()); }
    const std::string& host = call.connection().remote.host;
    try {
        const nfs3::handle root = tree_.handle_of(open(*path));
        if (mounts_.size() < max_listed_mounts) { mounts_.emplace(host, *path); }
        if (is_registered_) { nlm::name_to_kernel_lock_manager(host); }
        notice(fmt::format("{} mounted {:?}", host, *path));
        call.reply(results{status::ok, rpcrdma::mount3::mounted{root, flavors_of(settings_.security.accepted)}});
    } catch (const failure& ended) {
        warn(fmt::format("refused a mount of {:?} from {}: {}", *path, host, explain(ended.code)));
        constexpr std::array known{status::perm, status::noent, status::acces, status::notdir, status::nametoolong};
        call.reply(results{std::ranges::count(known, ended.code) > 0 ? ended.code : status::io});
    }
}

std::string mount_service::explain(status refusal) const {
    switch (refusal) {
    case status::acces:
        return fmt::format("only {} and the directories in it are exported, and nothing that is mounted there",
                           tree_.path());
    case status::noent: return "there is no such directory";
    case status::notdir: return "it is not a directory, or is reached by a symbolic link";
    case status::nametoolong: return "a name in it is too long";
    case status::jukebox: return take_shortage().message();
    default: return "it cannot be opened";
    }
}

void mount_service::notice(const std::string& line) const {
    if (settings_.notices) { settings_.notices(rpcrdma::log_level::info, line); }
}

void mount_service::warn(const std::string& line) const {
    if (settings_.connection.log) { settings_.connection.log(rpcrdma::log_level::warning, line); }
}

node mount_service::open(const std::string& path) {
    const std::vector<std::string> asked = parts_of(path);
    for (const std::string& name : names_) {
        const std::vector<std::string> exported = parts_of(name);
        const auto [unmatched, below] = std::ranges::mismatch(exported, asked);
        if (unmatched != exported.end()) { continue; }

        node directory = tree_.root();
        for (const std::string& part : std::span{below, asked.end()}) {
            require(part != "..", status::acces);
            directory = tree_.look_up(directory, part).value();
            require(directory.is(nfs3::file_type::directory), status::notdir);
            require(!directory.is_stand_in(), status::acces);
        }
        return directory;
    }
    throw failure{status::acces};
}

}  // namespace nfsd
