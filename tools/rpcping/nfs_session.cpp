#include "nfs_session.hpp"

#include "nfs_path.hpp"
#include "noise.hpp"

#include <fmt/core.h>

#include <deque>

namespace rpcping {
namespace {

namespace xdr = rpcrdma::xdr;

constexpr std::uint64_t usual_span_bytes = 16 << 20;
/// No larger file is made unless --file-size asks for it.
constexpr std::uint64_t max_unasked_bytes = 1 << 30;
/// What a call moves while the file is filled, or copied over `tcp`.
constexpr std::uint32_t piece_bytes = 64 << 10;
/// The headers of a READ's reply, with room for Kerberos.
constexpr std::uint32_t reply_header_bytes = 512;

std::uint32_t greatest(const call_settings& settings, sweep_axis axis) {
    if (settings.sweep && settings.sweep->axis == axis) { return settings.sweep->points.back(); }
    return axis == sweep_axis::size ? settings.size : settings.depth;
}

/// `limit` is named as in "the server's rtmax".
void fit_sizes(call_settings& settings, std::uint64_t most_bytes, std::string_view limit) {
    const bool is_swept = settings.sweep && settings.sweep->axis == sweep_axis::size;
    if (is_swept && settings.sweep->chosen == sweep_points::usual) {
        std::vector<std::uint32_t>& sizes = settings.sweep->points;
        while (sizes.size() > 1 && sizes.back() > most_bytes) { sizes.pop_back(); }
    }
    if (const std::uint32_t size = greatest(settings, sweep_axis::size); size > most_bytes) {
        throw run_failure{"file", fmt::format("{} is {} bytes, and a call would move {}; lower {}", limit, most_bytes,
                                              size, is_swept ? "the sizes of --sweep" : "--size")};
    }
}

/// The usual span, or less if the calls are too few to get through it.
std::uint64_t usual_span(const call_settings& settings) {
    const std::uint64_t size = greatest(settings, sweep_axis::size);
    const std::uint64_t calls = settings.duration ? usual_span_bytes : std::min(settings.count, usual_span_bytes);
    return std::max(size, std::min(usual_span_bytes, calls * settings.threads * size));
}

std::uint64_t scratch_span(const call_settings& settings, std::optional<std::uint64_t> asked) {
    if (settings.op != operation::write || !settings.verify) { return asked.value_or(usual_span(settings)); }
    const std::uint64_t least =
        std::uint64_t{greatest(settings, sweep_axis::size)} * greatest(settings, sweep_axis::depth) * settings.threads;
    if (least > asked.value_or(max_unasked_bytes)) {
        throw run_failure{"file", fmt::format("to be verified, the WRITEs under way must not overlap; give a "
                                              "--file-size of at least {}, or lower --depth",
                                              least)};
    }
    return asked.value_or(std::max(least, usual_span(settings)));
}

/// One COMMIT for a large file could outlast the timeout.
constexpr std::uint64_t max_unstable_bytes = 256 << 20;

/// Goes through the first `total` bytes of a file with several calls at once. `start(offset, count)` starts one, and
/// `finish(offset, count, results)` returns how much it moved, which may be less (RFC 1813, sections 3.3.6 and 3.3.7).
template <class Start, class Finish>
void in_pieces(caller& calls, std::uint64_t total, std::uint32_t most_bytes, Start start, Finish finish) {
    struct piece {
        std::uint64_t offset;
        std::uint32_t count;
        std::invoke_result_t<Start, std::uint64_t, std::uint32_t> call;
    };
    std::deque<piece> under_way;
    const auto add = [&](std::uint64_t offset, std::uint32_t count) {
        under_way.push_back({offset, count, start(offset, count)});
    };
    for (std::uint64_t next = 0; next < total || !under_way.empty(); under_way.pop_front()) {
        for (; next < total && under_way.size() < caller::window; next += under_way.back().count) {
            add(next, static_cast<std::uint32_t>(std::min<std::uint64_t>(most_bytes, total - next)));
        }
        const piece& oldest = under_way.front();
        const std::size_t moved = finish(oldest.offset, oldest.count, calls.results_of(calls.wait(oldest.call)));
        if (moved == 0) {
            throw run_failure{"file", fmt::format("the server moved no data at byte {} of the file", oldest.offset)};
        }
        if (moved < oldest.count) { add(oldest.offset + moved, oldest.count - static_cast<std::uint32_t>(moved)); }
    }
}

}  // namespace

nfs_session::nfs_session(main_loop& loop, const call_settings& settings)
    : nfs_{settings.nfs.value()}, export_{loop, settings, nfs_} {
    target_.identity = export_.identity();
    if (nfs_.stable) { target_.stability = nfs3::stability::file_sync; }
}

void nfs_session::prepare(call_settings& settings) {
    if (!settings.moves_data()) {
        for (const std::string& each : nfs_.files) { target_.files.push_back(export_.find(each)); }
        return;
    }
    const bool writes = settings.op == operation::write;
    if (writes) { fit_sizes(settings, export_.wtmax(), "the server's wtmax"); }
    if (!writes || settings.verify) { fit_sizes(settings, export_.rtmax(), "the server's rtmax"); }
    if (nfs_.file_size) { fit_sizes(settings, *nfs_.file_size, "--file-size"); }

    const std::string& path = nfs_.files.front();
    const std::optional<nfs_file> found = writes ? export_.try_find(path) : export_.find(path);
    if (!found) { return prepare_scratch(export_.parent_of(path), names_in(path).back(), settings); }
    if (found->attributes.type == nfs3::file_type::directory) { return prepare_scratch(*found, {}, settings); }
    if (writes) {
        throw run_failure{
            "file",
            found->path +
                " exists, and rpcping writes only to a file that it makes; give --file a new name or a directory"};
    }
    prepare_existing(*found, settings);
}

void nfs_session::prepare_existing(const nfs_file& file, call_settings& settings) {
    if (file.attributes.type != nfs3::file_type::regular) {
        throw run_failure{"file", file.path + (file.attributes.type == nfs3::file_type::symlink
                                                   ? " is a symbolic link; give the path that it leads to"
                                                   : " is not a regular file")};
    }
    if (file.attributes.size == 0) { throw run_failure{"file", file.path + " is empty; choose another with --file"}; }
    fit_sizes(settings, file.attributes.size, file.path);
    target_.files = {file};
    target_.span_bytes =
        std::min(file.attributes.size, nfs_.file_size.value_or(settings.verify ? usual_span(settings) : UINT64_MAX));
    if (!settings.verify) { return; }
    target_.contents = xdr::bytes::allocate(target_.span_bytes);
    copy_inline();
}

void nfs_session::prepare_scratch(const nfs_file& directory, const std::string& name, call_settings& settings) {
    if (export_.wtmax() == 0) {
        throw run_failure{"file", "the server's wtmax is 0, so no scratch file can be filled"};
    }
    target_.span_bytes = scratch_span(settings, nfs_.file_size);
    if (settings.op == operation::read && settings.verify) {
        target_.contents = xdr::bytes::allocate(target_.span_bytes);
        fill_with_noise(target_.contents.span());
    }
    target_.is_scratch = true;
    target_.files = {scratch_.create(directory, name)};
    // The timed WRITEs then all overwrite, and no write-back of ours runs beside the timed calls.
    fill();
    commit();
}

void nfs_session::fill() {
    const nfs_file& file = target_.files.front();
    caller& calls = export_.calls();
    const auto start = [&](std::uint64_t offset, std::uint32_t count) {
        const xdr::bytes data =
            target_.contents.empty() ? xdr::bytes::allocate(count) : target_.contents.slice(offset, count);
        if (target_.contents.empty()) { fill_with_noise(data.span()); }
        return calls.start(nfs3::write, {file.handle, offset, count, nfs3::stability::unstable, data});
    };
    std::uint64_t unstable_bytes = 0;
    const auto finish = [&](std::uint64_t /*offset*/, std::uint32_t count, const auto& results) {
        const std::uint32_t written = success_of(results, target_.identity, "WRITE to " + file.path).count;
        unstable_bytes += count;
        if (unstable_bytes >= max_unstable_bytes) {
            commit();
            unstable_bytes = 0;
        }
        return written;
    };
    in_pieces(calls, target_.span_bytes, std::min(piece_bytes, export_.wtmax()), start, finish);
}

/// Nobody knows what another's file should hold. But replies that go inline do not take the way of those in chunks, so
/// each is a check on the other.
void nfs_session::copy_inline() {
    const nfs_file& file = target_.files.front();
    caller& calls = export_.calls();
    const std::uint32_t threshold = calls.connection().value_or(rpcrdma::connection_info{}).inline_receive_bytes;
    const auto start = [&](std::uint64_t offset, std::uint32_t count) {
        return calls.start(nfs3::read, {file.handle, offset, count});
    };
    const auto finish = [&](std::uint64_t offset, std::uint32_t count, const auto& results) {
        xdr::bytes data = success_of(results, target_.identity, "READ of " + file.path).data;
        data.truncate(count);
        std::ranges::copy(data, target_.contents.begin() + offset);
        return data.size();
    };
    in_pieces(calls, target_.span_bytes,
              std::min(threshold == 0 ? piece_bytes : threshold - reply_header_bytes, export_.rtmax()), start, finish);
}

void nfs_session::commit() {
    if (!target_.is_scratch) { return; }
    const nfs_file& file = target_.files.front();
    success_of(export_.calls()(nfs3::commit, {file.handle}, on_interrupt::go_on), target_.identity,
               "COMMIT of " + file.path);
}

nfs_facts nfs_session::facts() const {
    return {.file = target_.files.front().path,
            .files = target_.files.size(),
            .is_scratch = target_.is_scratch,
            .file_size = target_.span_bytes,
            .rtmax = export_.rtmax(),
            .wtmax = export_.wtmax()};
}

}  // namespace rpcping
