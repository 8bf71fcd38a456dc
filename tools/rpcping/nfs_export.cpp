#include "nfs_export.hpp"

#include "mount.hpp"
#include "nfs_path.hpp"

#include <fmt/core.h>

#include <unistd.h>

namespace rpcping {
namespace {

/// RFC 5531, appendix A.
constexpr std::size_t max_groups = 16;

rpcrdma::auth_sys user_of(const nfs_settings& nfs) {
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    rpcrdma::auth_sys user{
        .machine_name = host.data(), .uid = nfs.uid.value_or(::geteuid()), .gid = nfs.gid.value_or(::getegid())};
    if (nfs.uid || nfs.gid) { return user; }
    user.groups.resize(std::max(::getgroups(0, nullptr), 0));
    const int count = ::getgroups(static_cast<int>(user.groups.size()), user.groups.data());
    user.groups.resize(std::min<std::size_t>(std::max(count, 0), max_groups));
    return user;
}

}  // namespace

nfs_export::nfs_export(main_loop& loop, const call_settings& settings, const nfs_settings& nfs)
    : loop_{loop}, settings_{settings}, path_{nfs.export_path} {
    const rpcrdma::auth_sys user = user_of(nfs);
    const rpcrdma::opaque_auth credential = make_credential(user).value();
    identity_ = {.level = std::max(settings.security.level, rpcrdma::security::sys), .uid = user.uid};
    if (identity_.level == rpcrdma::security::sys) { identity_.credential = credential; }

    // NFS comes first, because a server of version 4 alone has no MOUNT, whose absence would not say why.
    connect();
    if (auto reply = nfs_->wait(nfs_->start(nfs3::null, {})); reply.error() != rpcrdma::errc::auth_error) {
        std::ignore = nfs_->results_of(std::move(reply));
    }
    rpcrdma::mount3::mounted mounted = ask_mount(loop, settings, nfs, credential);
    identity_.flavors = std::move(mounted.flavors);
    enter(mounted.root);
    directories_[""] = {path_,
                        {mounted.root, "."},
                        mounted.root,
                        success_of(calls()(nfs3::getattr, mounted.root), identity_, "GETATTR of " + path_)};
}

void nfs_export::connect() {
    nfs_ = std::make_unique<caller>(loop_, settings_, settings_.server, nfs3::program,
                                    rpcrdma::client_options{.credential = identity_.credential,
                                                            .reserved_port = identity_.reserved_port,
                                                            .security = settings_.security});
    if (const std::error_code error = nfs_->connect()) { throw run_failure{diagnose(settings_, error, {}, {})}; }
}

std::string nfs_export::try_to_enter(const nfs3::handle& root) {
    auto reply = nfs_->wait(nfs_->start(nfs3::fsinfo, root));
    if (reply.error() == rpcrdma::errc::auth_error) { return reply.error().message(); }
    const auto results = nfs_->results_of(std::move(reply));
    if (is_denial(results.discriminant())) { return describe(results.discriminant()); }
    limits_ = success_of(results, identity_, "FSINFO of " + path_);
    return {};
}

/// Reserved ports are too few for many connections, so NFS gets one only if it refuses another.
void nfs_export::enter(const nfs3::handle& root) {
    std::string refusal = try_to_enter(root);
    if (refusal.empty()) { return; }
    const bool is_tcp = settings_.server.scheme == rpcrdma::transport::tcp;
    std::string cure = level_cure(identity_);
    if (cure.empty() && is_tcp && may_use_reserved_port()) {
        identity_.reserved_port = true;
        connect();
        refusal = try_to_enter(root);
        if (refusal.empty()) { return; }
        cure = "it refuses a reserved port too, so see its log";
    }
    if (cure.empty()) {
        cure = is_tcp ? reserved_port_cure
                      : "the server may demand a reserved port, which RDMA does not use; export with `insecure`";
    }
    throw run_failure{"nfs", fmt::format("FSINFO of {}: {}; {}", path_, refusal, cure)};
}

std::optional<nfs_file> nfs_export::look_up(const nfs_file& directory, const std::string& name) {
    nfs_file file{joined(directory.path, name), {directory.handle, name}, {}, {}};
    const auto results = calls()(nfs3::lookup, file.place);
    if (results.discriminant() == nfs3::status::noent) { return std::nullopt; }
    const nfs3::lookup_ok found = success_of(results, identity_, "LOOKUP of " + file.path);
    file.handle = found.object;
    file.attributes = found.of_object
                          ? *found.of_object
                          : success_of(calls()(nfs3::getattr, file.handle), identity_, "GETATTR of " + file.path);
    return file;
}

const nfs_file& nfs_export::parent_of(const std::string& path) {
    const std::size_t slash = path.rfind('/');
    const std::string above = path.substr(0, slash == std::string::npos ? 0 : slash);
    if (const auto known = directories_.find(above); known != directories_.end()) { return known->second; }
    nfs_file directory = find(above);
    if (directory.attributes.type != nfs3::file_type::directory) {
        throw run_failure{"file", directory.path + (directory.attributes.type == nfs3::file_type::symlink
                                                        ? " is a symbolic link; give the path that it leads to"
                                                        : " is not a directory")};
    }
    return directories_[above] = std::move(directory);
}

std::optional<nfs_file> nfs_export::try_find(const std::string& path) {
    if (path.empty()) { return directories_.at(path); }
    return look_up(parent_of(path), names_in(path).back());
}

nfs_file nfs_export::find(const std::string& path) {
    if (auto found = try_find(path)) { return std::move(*found); }
    throw run_failure{nfs_refusal(identity_, "LOOKUP of " + joined(path_, path), nfs3::status::noent)};
}

}  // namespace rpcping
