#include "nfs_service.hpp"

#include "counted.hpp"

#include <boost/asio/post.hpp>

namespace nfsd {
namespace {

/// Credits limit each connection, but not the calls of connections that have gone.
constexpr std::size_t max_queued_calls = 65536;

template <auto& Procedure>
void refuse(rpcrdma::request& call, status code) {
    call.reply(results_of<Procedure>{code});
}

/// The call stays unanswered if `body` gives no results.
template <auto& Procedure, class Body>
void execute(file_store& store, const caller& who, rpcrdma::request& call, Body* body) noexcept {
    try {
        const auto arguments = call.decode<arguments_of<Procedure>>();
        if (!arguments) { return call.fail(arguments.error()); }
        try {
            const std::optional<results_of<Procedure>> results = body({store, who, call}, *arguments);
            if (results) { call.reply(*results); }
        } catch (const failure& ended) { refuse<Procedure>(call, ended.code); } catch (const std::bad_alloc&) {
            refuse<Procedure>(call, status::jukebox);
        }
    } catch (const std::exception&) { call = {}; }  // That sends SYSTEM_ERR.
}

}  // namespace

nfs_service::nfs_service(file_store& store, const settings& chosen)
    : store_{store},
      squashes_root_{chosen.squashes_root},
      acts_as_others_{chosen.acts_as_others},
      questions_{chosen.disk_threads},
      reads_{chosen.disk_threads},
      changes_{chosen.disk_threads} {}

nfs_service::~nfs_service() {
    for (lane* each : {&questions_, &reads_, &changes_}) { each->workers.join(); }
}

void nfs_service::operator()(rpcrdma::request call) {
    switch (call.procedure()) {
    case nfs3::null.number: return call.reply();
    case nfs3::getattr.number: return run<nfs3::getattr>(questions_, std::move(call), get_attributes);
    case nfs3::setattr.number: return run<nfs3::setattr>(changes_, std::move(call), set_attributes);
    case nfs3::lookup.number: return run<nfs3::lookup>(questions_, std::move(call), look_up);
    case nfs3::access.number: return run<nfs3::access>(questions_, std::move(call), check_access);
    case nfs3::readlink.number: return run<nfs3::readlink>(questions_, std::move(call), read_link);
    case nfs3::read.number: return run<nfs3::read>(reads_, std::move(call), read_file, read_at_once);
    case nfs3::write.number: return run<nfs3::write>(changes_, std::move(call), write_file, write_at_once);
    case nfs3::create.number: return run<nfs3::create>(changes_, std::move(call), create_file);
    case nfs3::mkdir.number: return run<nfs3::mkdir>(changes_, std::move(call), create_directory);
    case nfs3::symlink.number: return run<nfs3::symlink>(changes_, std::move(call), create_symlink);
    case nfs3::mknod.number: return run<nfs3::mknod>(changes_, std::move(call), create_special);
    case nfs3::remove.number: return run<nfs3::remove>(changes_, std::move(call), remove_file);
    case nfs3::rmdir.number: return run<nfs3::rmdir>(changes_, std::move(call), remove_directory);
    case nfs3::rename.number: return run<nfs3::rename>(changes_, std::move(call), rename_file);
    case nfs3::link.number: return run<nfs3::link>(changes_, std::move(call), link_file);
    case nfs3::readdir.number: return run<nfs3::readdir>(questions_, std::move(call), list_names);
    case nfs3::readdirplus.number: return run<nfs3::readdirplus>(questions_, std::move(call), list_files);
    case nfs3::fsstat.number: return run<nfs3::fsstat>(questions_, std::move(call), report_space);
    case nfs3::fsinfo.number: return run<nfs3::fsinfo>(questions_, std::move(call), report_sizes);
    case nfs3::pathconf.number: return run<nfs3::pathconf>(questions_, std::move(call), report_limits);
    case nfs3::commit.number: return run<nfs3::commit>(changes_, std::move(call), commit_file);
    default: return call.fail(rpcrdma::errc::procedure_unavailable);
    }
}

template <auto& Procedure>
void nfs_service::run(lane& on, rpcrdma::request call, implementation<Procedure>* body, shortcut<Procedure>* at_once) {
    std::optional<rpcrdma::auth_sys> claimed;
    if (call.credential().flavor != rpcrdma::auth_flavor::none) {
        auto decoded = rpcrdma::decode_auth_sys(call.credential());
        if (!decoded) { return call.deny(rpcrdma::auth_status::bad_credential); }
        claimed = std::move(*decoded);
    }
    if (store_.read_only && &on == &changes_) { return refuse<Procedure>(call, status::rofs); }
    caller who{claimed, squashes_root_, acts_as_others_};
    if (at_once != nullptr) { execute<Procedure>(store_, who, call, at_once); }
    if (!call) { return; }
    if (on.queued >= max_queued_calls) { return refuse<Procedure>(call, status::jukebox); }

    boost::asio::post(on.workers, [this, counted = count_in(on.queued), body, who = std::move(who),
                                   held = std::move(call)]() mutable { execute<Procedure>(store_, who, held, body); });
}

}  // namespace nfsd
