#include "changing.hpp"

#include <unistd.h>

namespace nfsd {
namespace {

using nfs3::stability;

void check_write(const nfs3::write_args& asked) {
    require(asked.count == asked.data.size() && asked.stable <= stability::file_sync, status::inval);
    require(asked.offset <= std::uint64_t{INT64_MAX} - asked.count, status::fbig);
}

results_of<nfs3::write> write_to(const job& task, node& file, const descriptor& open, const nfs3::write_args& asked,
                                 stability stable) {
    const nfs3::verifier verifier = task.store.disk.verifier();
    std::uint32_t done = 0;
    while (done < asked.count) {
        const ssize_t put =
            ::pwrite(open.get(), asked.data.data() + done, asked.count - done, static_cast<off_t>(asked.offset + done));
        if (put <= 0 && done > 0) { break; }  // The client learns why when it sends the rest.
        require(put != 0, status::io);
        done += static_cast<std::uint32_t>(checked(put));
        task.has_changed = true;
    }
    if (stable != stability::unstable) { task.store.disk.sync(open, stable); }
    // Other WRITEs run at the same time, so no attributes can be given as those just before this one.
    return {status::ok, nfs3::write_ok{{.after = task.attributes_after(file)}, done, stable, verifier}};
}

}  // namespace

results_of<nfs3::write> write_file(const job& task, const nfs3::write_args& asked) {
    node file = task.open(asked.file);
    descriptor open = open_for_writing(task, file);
    check_write(asked);
    const auto write_as_caller = [&](stability stable) {
        const impersonation as_caller{task.who};
        return write_to(task, file, open, asked, stable);
    };
    const auto write_unstable = [&] {
        const auto writing = task.store.disk.begin_unstable_write(file.id(), open);
        return write_as_caller(writing ? stability::unstable : stability::file_sync);
    };
    auto results = asked.stable == stability::unstable ? write_unstable() : write_as_caller(asked.stable);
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
    check_write(asked);
    return write_to(task, known->file, known->data, asked, asked.stable);
}

results_of<nfs3::commit> commit_file(const job& task, const nfs3::range_args& asked) {
    node file = task.open(asked.file);
    task.store.disk.commit(file.id(), open_for_writing(task, file));
    return {status::ok, nfs3::commit_ok{{.after = task.attributes_after(file)}, task.store.disk.verifier()}};
}

}  // namespace nfsd
