#include "nfs_service.hpp"

namespace nfsd {
namespace {

template <auto& Procedure>
void refuse(rpcrdma::request& call, status code) noexcept {
    if (!attempt([&] { call.reply(results_of<Procedure>{code}); })) { call = {}; }  // That sends SYSTEM_ERR.
}

std::uint32_t bytes_asked(const nfs3::range_args& read) noexcept { return read.count; }
std::uint32_t bytes_asked(const auto& listing) noexcept { return listing.max_bytes; }

/// A client tries again without a word, so only the log can say why a mount has stalled.
void log_any_shortage(const rpcrdma::log_sink& log) noexcept {
    const std::error_code lacking = take_shortage();
    if (!lacking || !log) { return; }
    if (!attempt([&] { log(rpcrdma::log_level::warning, "cannot serve a call in full: " + lacking.message()); })) {
        attempt([&] { log(rpcrdma::log_level::warning, "memory ran out; free some, or raise `ulimit -v`"); });
    }
}

/// The call stays unanswered if `body` gives no results.
template <auto& Procedure, class Body>
void execute(file_store& store, const caller& who, rpcrdma::request& call, Body* body) noexcept {
    const job task{store, who, call};
    try {
        const auto arguments = call.decode<arguments_of<Procedure>>();
        if (!arguments) { return call.fail(arguments.error()); }
        const std::optional<results_of<Procedure>> results = body(task, *arguments);
        if (results) { call.reply(*results); }
    } catch (const std::exception& thrown) {
        const status code = status_of(thrown);
        refuse<Procedure>(call, code == status::jukebox && task.has_changed ? status::io : code);
    }
    log_any_shortage(store.log);
}

}  // namespace

nfs_service::nfs_service(file_store& store, const settings& chosen)
    : store_{store},
      squashes_root_{chosen.squashes_root},
      acts_as_others_{chosen.acts_as_others},
      questions_{chosen.disk_threads},
      reads_{chosen.disk_threads},
      changes_{chosen.disk_threads, /*is_paused=*/true} {}

void nfs_service::serve_nfs(rpcrdma::request call) {
    switch (call.procedure()) {
    case nfs3::null.number: return call.reply();
    case nfs3::getattr.number: return run<nfs3::getattr, get_attributes>(questions_, std::move(call));
    case nfs3::setattr.number: return run<nfs3::setattr, set_attributes>(changes_, std::move(call));
    case nfs3::lookup.number: return run<nfs3::lookup, look_up>(questions_, std::move(call));
    case nfs3::access.number: return run<nfs3::access, check_access>(questions_, std::move(call));
    case nfs3::readlink.number: return run<nfs3::readlink, read_link>(questions_, std::move(call));
    case nfs3::read.number: return reserve_and_run<nfs3::read, read_file, read_at_once>(reads_, std::move(call));
    case nfs3::write.number: return run<nfs3::write, write_file>(changes_, std::move(call), write_at_once);
    case nfs3::create.number: return run<nfs3::create, create_file>(changes_, std::move(call));
    case nfs3::mkdir.number: return run<nfs3::mkdir, create_directory>(changes_, std::move(call));
    case nfs3::symlink.number: return run<nfs3::symlink, create_symlink>(changes_, std::move(call));
    case nfs3::mknod.number: return run<nfs3::mknod, create_special>(changes_, std::move(call));
    case nfs3::remove.number: return run<nfs3::remove, remove_file>(changes_, std::move(call));
    case nfs3::rmdir.number: return run<nfs3::rmdir, remove_directory>(changes_, std::move(call));
    case nfs3::rename.number: return run<nfs3::rename, rename_file>(changes_, std::move(call));
    case nfs3::link.number: return run<nfs3::link, link_file>(changes_, std::move(call));
    case nfs3::readdir.number: return reserve_and_run<nfs3::readdir, list_names>(questions_, std::move(call));
    case nfs3::readdirplus.number: return reserve_and_run<nfs3::readdirplus, list_files>(questions_, std::move(call));
    case nfs3::fsstat.number: return run<nfs3::fsstat, report_space>(questions_, std::move(call));
    case nfs3::fsinfo.number: return run<nfs3::fsinfo, report_sizes>(questions_, std::move(call));
    case nfs3::pathconf.number: return run<nfs3::pathconf, report_limits>(questions_, std::move(call));
    case nfs3::commit.number: return run<nfs3::commit, commit_file>(changes_, std::move(call));
    default: return call.fail(rpcrdma::errc::procedure_unavailable);
    }
}

void nfs_service::serve_acls(rpcrdma::request call) {
    switch (call.procedure()) {
    case nfsacl::null.number: return call.reply();
    case nfsacl::getacl.number: return run<nfsacl::getacl, get_acls>(questions_, std::move(call));
    case nfsacl::setacl.number: return run<nfsacl::setacl, set_acls>(changes_, std::move(call));
    default: return call.fail(rpcrdma::errc::procedure_unavailable);
    }
}

template <auto& Procedure, implementation<Procedure>* Body, shortcut<Procedure>* AtOnce>
void nfs_service::reserve_and_run(work_queue& on, rpcrdma::request call) {
    const auto asked = call.decode<arguments_of<Procedure>>();
    const std::size_t bytes = asked ? std::min(bytes_asked(*asked), max_transfer_bytes) : 0;
    call.reserve(bytes, [this, &on](rpcrdma::request ready) {
        if (ready.is_abandoned()) { return ready.drop(); }
        run<Procedure, Body>(on, std::move(ready), AtOnce);
    });
}

template <auto& Procedure, implementation<Procedure>* Body>
void nfs_service::run(work_queue& on, rpcrdma::request call, shortcut<Procedure>* at_once) {
    std::optional<rpcrdma::auth_sys> claimed;
    if (call.credential().flavor != rpcrdma::auth_flavor::none) {
        auto decoded = rpcrdma::decode_auth_sys(call.credential());
        if (!decoded) { return call.deny(rpcrdma::auth_status::bad_credential); }
        claimed = std::move(*decoded);
    }
    // A CREATE may only open a file that is there.
    const bool must_change = &on == &changes_ && !std::is_same_v<arguments_of<Procedure>, nfs3::create_args>;
    if (store_.read_only && must_change) { return refuse<Procedure>(call, status::rofs); }
    const caller who{claimed, squashes_root_, acts_as_others_};
    if (at_once != nullptr) { execute<Procedure>(store_, who, call, at_once); }
    if (!call) { return; }

    const auto start = [this](work_queue::work& next) {
        if (next.call.is_abandoned()) { return next.call.drop(); }
        if (std::chrono::steady_clock::now() >= deadline_.load()) {
            return refuse<Procedure>(next.call, status::jukebox);
        }
        execute<Procedure>(store_, next.who, next.call, Body);
    };
    work_queue::work queued{std::move(call), who, start};
    if (!on.try_add(queued)) { refuse<Procedure>(queued.call, status::jukebox); }
}

}  // namespace nfsd
