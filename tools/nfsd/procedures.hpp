#pragma once
/// The procedures of NFS version 3 (RFC 1813, section 3.3) and of NFSACL. They end early by throwing a `failure`. They
/// block, but for those that are marked: on a network thread these throw `would_wait` instead.

#include "acl_program.hpp"
#include "caller.hpp"
#include "export_tree.hpp"
#include "file_facts.hpp"
#include "open_files.hpp"
#include "settings.hpp"
#include "sightings.hpp"
#include "sorted_listings.hpp"
#include "stable_storage.hpp"

#include <rpcrdma/request.hpp>

namespace nfsd {

inline constexpr std::uint32_t max_transfer_bytes = 1 << 20;

/// What all calls share.
struct file_store {
    explicit file_store(const settings& chosen)
        : tree{chosen.directory, chosen.max_remembered, !chosen.acts_as_others, chosen.connection.log},
          log{chosen.connection.log} {}

    export_tree tree;
    stable_storage disk{tree.root_descriptor(), tree.system().is_in_memory};
    open_files recent{tree.system()};
    /// By the rights that were asked for.
    file_facts<std::tuple<file_id, caller, int>, status> verdicts;
    sorted_listings listings;
    rpcrdma::log_sink log;
    /// By inode number. One is held around a change, so that the attributes before and after it show no other of ours.
    std::array<std::mutex, 251> change_mutexes;
};

struct job {
    file_store& store;
    const caller& who;
    const rpcrdma::request& call;
    /// Only a network thread has these.
    sightings* shared = nullptr;
    waiting waits = shared != nullptr ? waiting::never : waiting::allowed;
    /// Set as soon as the call has changed anything. From then on the client must not be told to try again.
    mutable bool has_changed = false;

    [[nodiscard]] node open(const nfs3::handle& handle) const { return store.tree.open(handle, waits); }
    /// These two work as open() and export_tree::look_up() do, for a call that only looks.
    [[nodiscard]] sighting see(const nfs3::handle& handle) const;
    [[nodiscard]] sighting see(const sighting& directory, const std::string& name) const;
    /// See caller::judge().
    [[nodiscard]] status judge(const node& file, int rights) const;
    [[nodiscard]] bool may(const node& file, int rights) const { return is_allowed(judge(file, rights)); }
    [[nodiscard]] bool is_read_only() const;
    /// Fails unless it is a directory in which the caller has those rights.
    void require_directory(const node& directory, int rights) const;
    [[nodiscard]] node open_directory(const nfs3::handle& handle, int rights) const;
    [[nodiscard]] nfs3::attributes attributes_of(const node& file) const noexcept {
        return store.tree.attributes_of(file);
    }
    /// As they are now. A reply can do without them, so a shortage leaves them out.
    [[nodiscard]] nfs3::post_attributes attributes_after(node& file) const noexcept {
        return attempt([&] { file.refresh(waits); }) ? nfs3::post_attributes{attributes_of(file)} : std::nullopt;
    }
    /// Makes a system call that changes something, with the caller's rights.
    template <class SystemCall>
    void change(const SystemCall& make) const {
        const impersonation as_caller{who};
        checked(make());
        has_changed = true;
    }
};

template <auto& Procedure>
using arguments_of = typename std::remove_cvref_t<decltype(Procedure)>::arguments_type;
template <auto& Procedure>
using results_of = typename std::remove_cvref_t<decltype(Procedure)>::results_type;
template <auto& Procedure>
using implementation = results_of<Procedure>(const job&, const arguments_of<Procedure>&);

/// READ, with results that only a server can use.
struct file_read_ok {
    nfs3::post_attributes of_file;
    std::uint32_t count = 0;
    bool end_of_file = false;
    rpcrdma::xdr::eligible<rpcrdma::xdr::file_piece> data;
};
inline constexpr rpcrdma::procedure<nfs3::range_args, nfs3::outcome<file_read_ok, nfs3::post_attributes>> file_read{
    nfs3::read.number};

// reading.cpp
implementation<nfs3::getattr> get_attributes;  // It can run on a network thread.
implementation<nfs3::lookup> look_up;          // So can this,
implementation<nfs3::access> check_access;     // and this,
implementation<file_read> read_file;           // and this.
implementation<nfs3::readlink> read_link;
implementation<nfs3::fsstat> report_space;
implementation<nfs3::fsinfo> report_sizes;
implementation<nfs3::pathconf> report_limits;

// listing.cpp
implementation<nfs3::readdir> list_names;
implementation<nfs3::readdirplus> list_files;

// attributes.cpp
implementation<nfs3::setattr> set_attributes;

// acls.cpp
implementation<nfsacl::getacl> get_acls;
implementation<nfsacl::setacl> set_acls;

// writing.cpp
/// For a network thread, and a file system in memory.
implementation<nfs3::write> write_in_memory;
/// Serves WRITEs of one file and one stability, which share its opening and any sync. It throws only for them all.
std::vector<results_of<nfs3::write>> write_file(const job& task, std::span<const nfs3::write_args> batch);
implementation<nfs3::commit> commit_file;

// creating.cpp
implementation<nfs3::create> create_file;
implementation<nfs3::mkdir> create_directory;
implementation<nfs3::symlink> create_symlink;
implementation<nfs3::mknod> create_special;

// naming.cpp
implementation<nfs3::remove> remove_file;
implementation<nfs3::rmdir> remove_directory;
implementation<nfs3::rename> rename_file;
implementation<nfs3::link> link_file;

/// Only a regular file has data. Opening a device or a pipe could reach outside the export, or block.
inline void require_regular(const node& file) {
    require(file.is(nfs3::file_type::regular), file.is(nfs3::file_type::directory) ? status::isdir : status::inval);
}

}  // namespace nfsd
