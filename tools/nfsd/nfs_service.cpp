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

thread_local network_thread* this_network_thread = nullptr;

template <auto& Procedure>
void refuse_for_now(rpcrdma::request& call) noexcept {
    refuse<Procedure>(call, status::jukebox);
    if (this_network_thread != nullptr) { log_any_shortage(this_network_thread->log); }
}

template <auto& Procedure>
void refuse_for_memory(rpcrdma::request& call) noexcept {
    try_again_for(rpcrdma::errc::out_of_memory);
    refuse_for_now<Procedure>(call);
}

status status_after(const job& task, const std::exception& thrown) noexcept {
    const status code = status_of(thrown);
    return code == status::jukebox && task.has_changed ? status::io : code;
}

/// The call stays unanswered only if it would have to wait.
template <auto& Procedure, implementation<Procedure>* Body>
void execute(file_store& store, const caller& who, rpcrdma::request& call, sightings* shared) noexcept {
    const job task{store, who, call, shared};
    try {
        const auto arguments = call.decode<arguments_of<Procedure>>();
        if (!arguments) { return call.fail(arguments.error()); }
        call.reply(Body(task, *arguments));
    } catch (const would_wait&) { return; } catch (const std::exception& thrown) {
        refuse<Procedure>(call, status_after(task, thrown));
    }
    log_any_shortage(store.log);
}

/// A pointer, because glibc aborts if it has no memory to register the destructor of a thread_local.
/// Leaves the call for a disk thread. A WRITE may be the first of a batch.
template <auto& Procedure>
// NOLINTNEXTLINE(bugprone-exception-escape): a copy of the caller's groups has their capacity.
void hand_over(work_queue& to, rpcrdma::request call, const caller& who, std::function<void(work_queue::work&)> run,
               outbox::write_key key = {}, std::size_t bytes = 0) noexcept {
    outbox::letter made{&to, {{}, who, std::move(run)}, refuse_for_now<Procedure>, std::move(key), bytes};
    if (!attempt([&] { made.work.calls.push_back(std::move(call)); })) { return refuse_for_memory<Procedure>(call); }
    this_network_thread->for_disk.add(std::move(made));
    this_network_thread->end_turn_soon();
}

}  // namespace

nfs_service::nfs_service(file_store& store, const settings& chosen)
    : store_{store},
      is_read_only_{chosen.read_only},
      read_only_clients_{chosen.read_only_clients},
      squashes_root_{chosen.squashes_root},
      acts_as_others_{chosen.acts_as_others},
      questions_{chosen.disk_threads},
      reads_{chosen.disk_threads},
      changes_{chosen.disk_threads, /*is_paused=*/true} {}

void nfs_service::add_network_thread(const network_thread::poster& post) {
    post([own = &network_threads_.emplace_back(post, store_.log)] { this_network_thread = own; });
}

void nfs_service::serve_nfs(rpcrdma::request call) {
    switch (call.procedure()) {
    case nfs3::null.number: return call.reply();
    case nfs3::getattr.number: return run<nfs3::getattr, get_attributes, start::here>(questions_, std::move(call));
    case nfs3::setattr.number: return run<nfs3::setattr, set_attributes>(changes_, std::move(call));
    case nfs3::lookup.number: return run<nfs3::lookup, look_up, start::here>(questions_, std::move(call));
    case nfs3::access.number: return run<nfs3::access, check_access, start::here>(questions_, std::move(call));
    case nfs3::readlink.number: return run<nfs3::readlink, read_link>(questions_, std::move(call));
    case nfs3::read.number: return reserve_and_run<file_read, read_file, start::here>(reads_, std::move(call));
    case nfs3::write.number: return write(std::move(call));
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

template <auto& Procedure, implementation<Procedure>* Body, nfs_service::start Where>
void nfs_service::reserve_and_run(work_queue& on, rpcrdma::request call) {
    const auto asked = call.decode<arguments_of<Procedure>>();
    const std::size_t bytes = asked ? std::min(bytes_asked(*asked), max_transfer_bytes) : 0;
    call.reserve(bytes, [this, &on](rpcrdma::request ready) {
        if (ready.is_abandoned()) { return ready.drop(); }
        run<Procedure, Body, Where>(on, std::move(ready));
    });
}

template <auto& Procedure, implementation<Procedure>* Body, nfs_service::start Where>
void nfs_service::run(work_queue& on, rpcrdma::request call) {
    const std::optional<caller> who = caller_of(call);
    if (!who) { return; }
    // A CREATE may only open a file that is there.
    const bool must_change = &on == &changes_ && !std::is_same_v<arguments_of<Procedure>, nfs3::create_args>;
    if (who->is_read_only() && must_change) { return refuse<Procedure>(call, status::rofs); }
    if (Where == start::here && store_.tree.system().answers_from_memory) {
        execute<Procedure, Body>(store_, *who, call, &this_network_thread->seen);
        if (!this_network_thread->seen.empty()) { this_network_thread->end_turn_soon(); }
        if (!call) { return; }
    }
    hand_over<Procedure>(on, std::move(call), *who, [this](work_queue::work& next) {
        rpcrdma::request& only = next.calls.front();
        answer_if_too_late<Procedure>(only);
        if (only) { execute<Procedure, Body>(store_, next.who, only, nullptr); }
    });
}

void nfs_service::write(rpcrdma::request call) {
    const std::optional<caller> who = caller_of(call);
    if (!who) { return; }
    if (who->is_read_only()) { return refuse<nfs3::write>(call, status::rofs); }
    if (store_.tree.system().is_in_memory) {
        execute<nfs3::write, write_in_memory>(store_, *who, call, &this_network_thread->seen);
        if (!call) { return; }
    }
    outbox::write_key key;
    std::size_t bytes = 0;
    try {
        auto asked = call.decode<nfs3::write_args>();
        if (!asked) { return call.fail(asked.error()); }
        key = {&call.connection(), std::move(asked->file), asked->stable};
        bytes = asked->data.size();
    } catch (const std::bad_alloc&) { return refuse_for_memory<nfs3::write>(call); }
    if (this_network_thread->for_disk.try_join(call, *who, key, bytes)) { return; }
    hand_over<nfs3::write>(
        changes_, std::move(call), *who, [this](work_queue::work& batch) { write_batch(batch); }, std::move(key),
        bytes);
}

void nfs_service::write_batch(work_queue::work& batch) noexcept {
    for (rpcrdma::request& each : batch.calls) { answer_if_too_late<nfs3::write>(each); }
    std::erase_if(batch.calls, std::logical_not{});
    if (batch.calls.empty()) { return; }
    const job task{store_, batch.who, batch.calls.front()};
    try {
        std::vector<nfs3::write_args> asked;
        asked.reserve(batch.size());
        for (const rpcrdma::request& each : batch.calls) { asked.push_back(each.decode<nfs3::write_args>().value()); }
        const auto results = write_file(task, asked);
        asked.clear();  // The loop can use the Receives again as soon as it has the replies.
        for (std::size_t index = 0; index < results.size(); ++index) { batch.calls[index].reply(results[index]); }
    } catch (const std::exception& thrown) {
        for (rpcrdma::request& each : batch.calls) {
            if (each) { refuse<nfs3::write>(each, status_after(task, thrown)); }
        }
    }
    log_any_shortage(store_.log);
}

std::optional<caller> nfs_service::caller_of(rpcrdma::request& call) const {
    std::optional<rpcrdma::auth_sys> claimed;
    if (const rpcrdma::principal* const proved = call.principal()) {
        if (const auto& user = proved->user) { claimed = {.uid = user->uid, .gid = user->gid, .groups = user->groups}; }
    } else if (call.credential().flavor != rpcrdma::auth_flavor::none) {
        auto decoded = rpcrdma::decode_auth_sys(call.credential());
        if (!decoded) {
            call.deny(rpcrdma::auth_status::bad_credential);
            return std::nullopt;
        }
        claimed = std::move(*decoded);
    }
    return caller{claimed, squashes_root_, acts_as_others_, is_read_only_for(call)};
}

bool nfs_service::is_read_only_for(rpcrdma::request& call) const {
    if (is_read_only_ || !read_only_clients_) { return is_read_only_; }
    if (call.user_data() == nullptr) {
        call.set_user_data(std::make_shared<bool>(read_only_clients_->allows(call.connection().remote.host)));
    }
    return *static_cast<const bool*>(call.user_data());
}

template <auto& Procedure>
void nfs_service::answer_if_too_late(rpcrdma::request& call) const noexcept {
    if (call.is_abandoned()) {
        call.drop();
    } else if (std::chrono::steady_clock::now() >= deadline_.load()) {
        refuse_for_now<Procedure>(call);
    }
}

}  // namespace nfsd
