/// The procedures of NFSACL. On the wire a list always has a mask, so one that needs none gets its owning group's
/// rights as that, and loses it again on the way in.

#include "changing.hpp"
#include "posix_acl.hpp"

namespace nfsd {
namespace {

constexpr std::size_t minimal_entries = 3;
constexpr std::uint32_t all_rights = 7;
constexpr std::uint32_t known_mask_bits = 0xf;

nfsacl::list to_wire(const node& file, posix_acl acl, std::uint32_t extra_tag, bool with_entries) {
    if (acl.size() == minimal_entries) { acl.insert(acl.end() - 1, {acl_tag::mask, 0, acl[1].rights}); }
    require(acl.size() <= nfsacl::max_entries, status::inval);
    nfsacl::list made{.count = static_cast<std::uint32_t>(acl.size())};
    if (!with_entries) { return made; }
    for (const acl_entry& each : acl) {
        std::uint32_t id = 0;
        switch (each.tag) {
        case acl_tag::owner: id = file.attributes().uid; break;
        case acl_tag::owning_group: id = file.attributes().gid; break;
        case acl_tag::user:
        case acl_tag::group: id = each.id; break;
        default: break;
        }
        made.entries.push_back({static_cast<std::uint32_t>(each.tag) | extra_tag, id, each.rights});
    }
    return made;
}

posix_acl from_wire(const nfsacl::list& given) {
    posix_acl acl;
    for (const nfsacl::entry& each : given.entries) {
        const std::uint32_t number = each.tag & ~nfsacl::default_tag;
        require(number <= static_cast<std::uint32_t>(acl_tag::other), status::inval);
        const auto tag = static_cast<acl_tag>(number);
        const bool is_named = tag == acl_tag::user || tag == acl_tag::group;
        // Solaris sets further bits in a mask.
        require(each.rights <= all_rights || tag == acl_tag::mask, status::inval);
        acl.push_back({tag, is_named ? each.id : 0, static_cast<std::uint16_t>(each.rights & all_rights)});
    }
    std::ranges::sort(acl);
    require(given.count == acl.size() && (acl.empty() || is_valid(acl)), status::inval);
    if (acl.size() == minimal_entries + 1 && acl[2].rights == acl[1].rights) { acl.erase(acl.begin() + 2); }
    return acl;
}

}  // namespace

results_of<nfsacl::getacl> get_acls(const job& task, const nfsacl::getacl_args& asked) {
    const node file = task.open(asked.object);
    require((asked.mask & ~known_mask_bits) == 0, status::inval);
    const auto wants = [&](std::uint32_t bits) { return (asked.mask & bits) != 0; };
    nfsacl::lists found{.mask = asked.mask};
    if (wants(nfsacl::access_list | nfsacl::access_count)) {
        found.access = to_wire(file, effective_acl(file), 0, wants(nfsacl::access_list));
    }
    if (wants(nfsacl::default_list | nfsacl::default_count)) {
        found.inherited =
            to_wire(file, read_acl(file, acl_kind::inherited), nfsacl::default_tag, wants(nfsacl::default_list));
    }
    return {status::ok, nfsacl::getacl_ok{task.attributes_of(file), std::move(found)}};
}

nfsacl::setacl_result set_acls(const job& task, const nfsacl::setacl_args& asked) {
    node file = task.open(asked.object);
    const nfsacl::lists& wanted = asked.wanted;
    require((wanted.mask & ~known_mask_bits) == 0, status::inval);
    std::vector<std::pair<acl_kind, posix_acl>> changes;
    if ((wanted.mask & nfsacl::access_list) != 0) { changes.emplace_back(acl_kind::access, from_wire(wanted.access)); }
    if ((wanted.mask & nfsacl::default_list) != 0) {
        posix_acl inherited = from_wire(wanted.inherited);
        require(inherited.empty() || file.is(nfs3::file_type::directory), status::acces);
        if (file.is(nfs3::file_type::directory)) { changes.emplace_back(acl_kind::inherited, std::move(inherited)); }
    }

    change_of change{task, file};
    require(task.who.owns(file), status::perm);
    for (const auto& [kind, acl] : changes) {
        const impersonation as_caller{task.who};
        write_acl(file, kind, acl);
        task.has_changed = true;
    }
    task.store.recent.forget(file);
    return {status::ok, change.commit()[0].after};
}

}  // namespace nfsd
