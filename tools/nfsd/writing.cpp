#include "changing.hpp"

#include <unistd.h>

#include <bit>

namespace nfsd {
namespace {

/// WRITE reads it before it writes and COMMIT after it syncs, so that the two differ if data was lost in between.
nfs3::verifier verifier_of(const file_store& store) noexcept {
    return std::bit_cast<nfs3::verifier>(store.write_verifier.load());
}

void sync(file_store& store, const descriptor& open, nfs3::stability wanted) {
    if ((wanted == nfs3::stability::data_sync ? ::fdatasync(open.get()) : ::fsync(open.get())) == 0) { return; }
    // The kernel reports lost data only once, and it may be another client's.
    ++store.write_verifier;
    throw failure{status_of(errno)};
}

/// Other WRITEs run at the same time, so no attributes can be given as those just before this one.
nfs3::change after_writing(const job& task, node& file) {
    file.refresh();
    return {.after = task.attributes_of(file)};
}

results_of<nfs3::write> write_to(const job& task, node& file, const descriptor& open, const nfs3::write_args& asked) {
    require(asked.count == asked.data.size() && asked.stable <= nfs3::stability::file_sync, status::inval);
    require(asked.offset <= std::uint64_t{INT64_MAX} - asked.count, status::fbig);
    const nfs3::verifier verifier = verifier_of(task.store);

    std::uint32_t done = 0;
    while (done < asked.count) {
        const ssize_t put =
            ::pwrite(open.get(), asked.data.data() + done, asked.count - done, static_cast<off_t>(asked.offset + done));
        if (put <= 0 && done > 0) { break; }  // The client learns why when it sends the rest.
        require(put != 0, status::io);
        done += static_cast<std::uint32_t>(checked(put));
    }
    if (asked.stable != nfs3::stability::unstable) { sync(task.store, open, asked.stable); }
    return {status::ok, nfs3::write_ok{after_writing(task, file), done, asked.stable, verifier}};
}

}  // namespace

results_of<nfs3::setattr> set_attributes(const job& task, const nfs3::setattr_args& asked) {
    node file = task.open(asked.object);
    change_of change{task, file};
    require(!asked.if_changed_at || *asked.if_changed_at == file.attributes().changed, status::not_sync);
    apply(task, file, asked.wanted);
    return {status::ok, change.commit()[0]};
}

results_of<nfs3::write> write_file(const job& task, const nfs3::write_args& asked) {
    node file = task.open(asked.file);
    descriptor open = open_for_writing(task, file);
    auto results = [&] {
        const caller::in_person present{task.who};
        return write_to(task, file, open, asked);
    }();
    if (asked.count <= max_shortcut_bytes) {
        task.store.recent.keep(asked.file, true, task.who, std::move(file), std::move(open));
    }
    return results;
}

std::optional<results_of<nfs3::write>> write_at_once(const job& task, const nfs3::write_args& asked) {
    const auto known = asked.count <= max_shortcut_bytes ? task.store.recent.find(asked.file, true) : nullptr;
    if (!known) { return std::nullopt; }
    const std::lock_guard lock{known->mutex};
    if (!known->still_allows(task.who)) { return std::nullopt; }
    // It writes with the server's rights, which would keep set-ID bits and pass a quota by.
    const nfs3::attributes& now = known->file.attributes();
    const bool takes_no_space =
        now.used >= now.size && asked.offset <= now.size && asked.count <= now.size - asked.offset;
    if ((now.mode & (S_ISUID | S_ISGID)) != 0 || (!task.who.is_root() && !takes_no_space)) { return std::nullopt; }
    return write_to(task, known->file, known->data, asked);
}

results_of<nfs3::commit> commit_file(const job& task, const nfs3::range_args& asked) {
    node file = task.open(asked.file);
    sync(task.store, open_for_writing(task, file), nfs3::stability::file_sync);
    return {status::ok, nfs3::commit_ok{after_writing(task, file), verifier_of(task.store)}};
}

}  // namespace nfsd
