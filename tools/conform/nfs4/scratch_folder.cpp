#include "scratch_folder.hpp"

#include "file_contents.hpp"

#include <fmt/core.h>

#include <sstream>

namespace conform::nfs4 {
namespace {

constexpr const char* listed_name = "listed";
constexpr const char* spare_name = "spare";
/// What a READ or a WRITE leaves of a session's sizes for its headers and the operations around it.
constexpr std::uint32_t overhead_bytes = 1024;

/// Runs `work`, and turns what would end a check into what ends the run.
template <class Work>
void step(const std::string& what, Work work) {
    try {
        work();
    } catch (const mismatch& failure) {
        throw std::runtime_error{fmt::format("{} failed: expected {}; seen: {}", what, failure.expected, failure.seen)};
    } catch (const skipped& why) { throw std::runtime_error{fmt::format("{} failed: {}", what, why.reason)}; }
}

blob find_export(client& nfs, const std::string& path) {
    blob folder = nfs.run({{op::putrootfh}, {op::getfh}}).after(op::putrootfh).take_getfh();
    std::istringstream names{path};
    for (std::string name; std::getline(names, name, '/');) {
        if (!name.empty()) { folder = nfs.find(folder, name); }
    }
    return folder;
}

/// A folder that was made in the grace period could be neither filled nor removed.
void await_end_of_grace(client& nfs, const blob& folder, std::string_view unused_name) {
    if (nfs.run({putfh(folder), open(nfs.id(), unused_name, share::read, {})}).outcome() == status::grace) {
        throw std::runtime_error{"the server is in its grace period; wait for its end, or raise --timeout"};
    }
}

blob make(client& nfs, const blob& folder, const operation& create) {
    results got = nfs.run({putfh(folder), create, {op::getfh}});
    got.after(op::putfh).take_create();
    return got.take_getfh();
}

blob make_file(client& nfs, const blob& folder, std::string_view name, std::uint32_t mode) {
    opened file = nfs.run_on(folder, open(nfs.id(), name, share::both, mode)).take_open();
    blob handle = nfs.find(folder, name);
    std::uint32_t sequence_id = 1;
    if (file.needs_confirming) {
        file.stateid = nfs.run_on(handle, {op::open_confirm, file.stateid + words{sequence_id++}})
                           .after(op::open_confirm)
                           .take(stateid_words);
    }
    nfs.run_on(handle, {op::close, words{sequence_id} + file.stateid}).after(op::close);
    return handle;
}

/// Whatever stays shows when the folder itself cannot be removed.
void remove_all(client& nfs, const blob& folder, const auto& names) {
    for (const auto& name : names) { nfs.run({putfh(folder), remove(name)}); }
}

}  // namespace

std::vector<std::string> listed_names() {
    constexpr int count = 32;
    std::vector<std::string> names;
    names.reserve(count);
    // Their lengths need every pad.
    for (int index = 0; index < count; ++index) { names.push_back(fmt::format("{:-<{}}", index, 200 + index)); }
    return names;
}

scratch_folder::scratch_folder(target& server, std::uint32_t minor_version, const std::string& path,
                               const scratch_plan& plan)
    : server_{server}, plan_{plan}, files_{{minor_version, words{1} + opaque(plan.credential), plan.name}} {
    std::optional<probe> link;
    std::optional<client> nfs;
    blob parent;
    step(fmt::format("starting NFSv4.{}", minor_version), [&] {
        nfs.emplace(link.emplace(server), files_.caller);
        nfs->finish_reclaiming();
    });
    step("looking up " + path + " from the server's root", [&] { parent = find_export(*nfs, path); });
    try {
        step("making a folder in " + path, [&] {
            await_end_of_grace(*nfs, parent, plan.name);
            parent_ = parent;  // CREATE may run even if its reply is lost.
            files_.folder = make(*nfs, parent, create_folder(plan.name, plan.folder_mode));
        });
        step("filling a folder in " + path, [&] { fill(*nfs); });
    } catch (...) {
        if (parent_) { remove(); }
        throw;
    }
}

scratch_folder::~scratch_folder() { remove(); }

void scratch_folder::fill(client& nfs) {
    learn_sizes(nfs);
    const auto make_with = [&](std::string_view name, const blob& data) {
        blob handle = make_file(nfs, files_.folder, name, plan_.file_mode);
        for (std::uint32_t offset = 0; offset < data.size();) {
            const blob piece = slice(data, offset, std::min(inline_piece_bytes, files_.max_write_bytes));
            offset += nfs.run_on(handle, write(offset, piece)).take_write(piece.size());
        }
        return handle;
    };
    files_.data = some_data(service::max_bytes);
    files_.written = make_with(written_name, {});
    files_.read = make_with(read_name, files_.data);
    files_.spare = make_with(spare_name, some_data(service::vain_bytes));

    files_.link_text = some_link_text(301);
    files_.link = make(nfs, files_.folder, create_link(link_name, files_.link_text));
    files_.listed = make(nfs, files_.folder, create_folder(listed_name, plan_.folder_mode));
    for (const std::string& name : listed_names()) { make(nfs, files_.listed, create_folder(name, plan_.folder_mode)); }
}

/// A server need not have either attribute (RFC 5661, section 5.2).
void scratch_folder::learn_sizes(client& nfs) {
    results got = nfs.run_on(files_.folder, getattr({maxread_attribute | maxwrite_attribute}));
    const words bitmap = got.after(op::getattr).take_array();
    got.take_word();  // The length of the values.
    const auto limit = [&](std::uint32_t attribute, std::uint32_t session_bytes) {
        std::uint64_t bytes = !bitmap.empty() && (bitmap[0] & attribute) != 0 ? got.take_hyper() : service::max_bytes;
        if (files_.caller.minor_version > 0) {
            bytes = std::min<std::uint64_t>(bytes, session_bytes - std::min(overhead_bytes, session_bytes / 2));
        }
        got.link().expect(bytes > 0, "room for data in a READ and in a WRITE", "a size of 0");
        return static_cast<std::uint32_t>(std::min<std::uint64_t>(bytes, service::max_bytes));
    };
    files_.max_read_bytes = limit(maxread_attribute, nfs.granted().fore.max_response_bytes);
    files_.max_write_bytes = limit(maxwrite_attribute, nfs.granted().fore.max_request_bytes);
}

void scratch_folder::remove() const noexcept {
    bool is_gone = false;
    try {
        step("removing it", [&] {
            probe link{server_};
            client nfs{link, files_.caller};
            nfs.finish_reclaiming();
            if (!files_.listed.empty()) { remove_all(nfs, files_.listed, listed_names()); }
            if (!files_.folder.empty()) {
                remove_all(nfs, files_.folder, recalled_names);
                remove_all(nfs, files_.folder,
                           std::array{written_name, read_name, spare_name, link_name, listed_name, chunked_link_name,
                                      replayed_link_name});
            }
            const status said = nfs.run_on(*parent_, nfs4::remove(plan_.name)).take_status(op::remove);
            // If CREATE was refused, so may this be, as on an export that is read-only.
            is_gone =
                said == status::ok || nfs.run_on(*parent_, lookup(plan_.name)).take_status(op::lookup) == status::noent;
            link.expect(is_gone, "REMOVE to succeed", name_of(said));
            nfs.leave();
        });
    } catch (const std::exception& failure) {
        if (!is_gone) { report_leftover(plan_, failure.what()); }
    }
}

}  // namespace conform::nfs4
