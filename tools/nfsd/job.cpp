#include "procedures.hpp"

namespace nfsd {

sighting job::see(const nfs3::handle& handle) const {
    const auto look = [&] { return std::make_shared<const node>(open(handle)); };
    return shared != nullptr ? shared->get(store.tree.id_of(handle), {}, call.arrived_by(), look)
                             : sighting{{}, look()};
}

/// A client keeps the answer for as long as the directory has those attributes, so it must not be older than they are.
sighting job::see(const sighting& directory, const std::string& name) const {
    check_name(name);
    const auto look = [&]() -> std::shared_ptr<const node> {
        export_tree::found_node found = store.tree.look_up(*directory.file, name, waits);
        if (!found && found.error() == status::noent) { return nullptr; }
        return std::make_shared<const node>(std::move(found).value());
    };
    return shared != nullptr ? shared->get(directory.file->id(), name, directory.began, look) : sighting{{}, look()};
}

status job::judge(const node& file, int rights) const {
    if (!store.tree.system().answers_from_memory) { return who.judge(file, rights); }
    if (waits == waiting::never) {
        if (const auto plain = who.judge_by_mode(file, rights)) { return *plain; }
    }
    return store.verdicts.get({file.id(), who, rights}, file, waits, [&] { return who.judge(file, rights); });
}

void job::require_directory(const node& directory, int rights) const {
    require(directory.is(nfs3::file_type::directory), status::notdir);
    const status verdict = judge(directory, rights);
    require(verdict == status::ok, verdict);
}

node job::open_directory(const nfs3::handle& handle, int rights) const {
    node directory = open(handle);
    require_directory(directory, rights);
    return directory;
}

}  // namespace nfsd
