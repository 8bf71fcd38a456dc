#include "changing.hpp"

#include <unistd.h>

namespace nfsd {
namespace {

using nfs3::stability;

void check_write(const nfs3::write_args& asked) {
    require(asked.count == asked.data.size() && asked.stable <= stability::file_sync, status::inval);
    require(asked.offset <= std::uint64_t{INT64_MAX} - asked.count, status::fbig);
}

/// Returns how much it wrote, which is something unless it throws.
std::uint32_t write_data(const descriptor& open, const nfs3::write_args& asked) {
    check_write(asked);
    std::uint32_t done = 0;
    while (done < asked.count) {
        const ssize_t put =
            ::pwrite(open.get(), asked.data.data() + done, asked.count - done, static_cast<off_t>(asked.offset + done));
        if (put <= 0 && done > 0) { break; }  // The client learns why when it sends the rest.
        require(put != 0, status::io);
        done += static_cast<std::uint32_t>(checked(put));
    }
    return done;
}

std::vector<results_of<nfs3::write>> write_all(const job& task, node& file, const descriptor& open,
                                               std::span<const nfs3::write_args> batch, stability stable) {
    std::vector<results_of<nfs3::write>> results;
    results.reserve(batch.size());
    const nfs3::verifier verifier = task.store.disk.verifier();
    const impersonation as_caller{task.who};
    for (const nfs3::write_args& asked : batch) {
        try {
            results.emplace_back(status::ok, nfs3::write_ok{{}, write_data(open, asked), stable, verifier});
            task.has_changed = true;
        } catch (const failure& refused) { results.emplace_back(refused.code); }
    }
    if (stable != stability::unstable && task.has_changed) { task.store.disk.sync(open, stable); }
    // Other WRITEs run at the same time, so no attributes can be given as those just before one.
    const nfs3::post_attributes after = task.attributes_after(file);
    for (auto& each : results) {
        if (auto* written = each.get_if<nfs3::write_ok>()) { written->of_file.after = after; }
    }
    return results;
}

}  // namespace

std::vector<results_of<nfs3::write>> write_file(const job& task, std::span<const nfs3::write_args> batch) {
    node file = task.open(batch.front().file);
    descriptor open = open_for_writing(task, file);
    const auto write_unstable = [&] {
        const auto writing = task.store.disk.begin_unstable_write(file.id(), open);
        return write_all(task, file, open, batch, writing ? stability::unstable : stability::file_sync);
    };
    const stability stable = batch.front().stable;
    auto results = stable == stability::unstable ? write_unstable() : write_all(task, file, open, batch, stable);
    task.store.recent.keep(true, task.who, std::move(file), std::move(open));
    return results;
}

results_of<nfs3::write> write_in_memory(const job& task, const nfs3::write_args& asked) {
    open_files::use known = task.store.recent.find(task.store.tree.id_of(asked.file), true, task.call.arrived_by());
    // It writes with the server's rights, which would keep set-ID bits and pass a quota by.
    const nfs3::attributes& now = known->file.attributes();
    const bool takes_no_space =
        now.used >= now.size && asked.offset <= now.size && asked.count <= now.size - asked.offset;
    const bool is_plain = (now.mode & (S_ISUID | S_ISGID)) == 0 && (task.who.is_root() || takes_no_space);
    if (!is_plain || !known->still_allows(task.who)) { throw would_wait{}; }
    const std::uint32_t count = known.unlocked([&](const descriptor& open) { return write_data(open, asked); });
    task.has_changed = true;
    return {
        status::ok,
        nfs3::write_ok{{.after = task.attributes_after(known->file)}, count, asked.stable, task.store.disk.verifier()}};
}

results_of<nfs3::commit> commit_file(const job& task, const nfs3::range_args& asked) {
    node file = task.open(asked.file);
    task.store.disk.commit(file.id(), open_for_writing(task, file));
    return {status::ok, nfs3::commit_ok{{.after = task.attributes_after(file)}, task.store.disk.verifier()}};
}

}  // namespace nfsd
