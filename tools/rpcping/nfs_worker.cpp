#include "nfs_worker.hpp"

#include "nfs_refusal.hpp"
#include "noise.hpp"

#include <fmt/core.h>

namespace rpcping {
namespace {

namespace xdr = rpcrdma::xdr;

/// A verified WRITE's slice starts a byte later than the last one's, so that a block never gets what it holds, and a
/// WRITE that was dropped shows. It is a prime, and so out of step with the number of blocks.
constexpr std::uint32_t payload_shifts = 65521;

}  // namespace

nfs_worker::nfs_worker(const call_settings& settings, const nfs_target& target, std::uint32_t thread)
    : worker{settings, {.credential = target.identity.credential, .reserved_port = target.identity.reserved_port}},
      target_{target},
      blocks_{settings.moves_data() ? target.span_bytes / settings.size : 1, thread, settings.threads} {
    if (settings.op != operation::write) { return; }
    payload_ = xdr::pool{{.max_bytes = SIZE_MAX}}.take(settings.size + (settings.verify ? payload_shifts : 0));
    fill_with_noise(payload_.span());
}

void nfs_worker::start_call(std::uint32_t serial, clock::time_point now) {
    const nfs_file& in_turn = target_.files[serial % target_.files.size()];
    switch (settings().op) {
    case operation::lookup: return start_lookup(in_turn, now);
    case operation::read: return start_read(now);
    case operation::write: return settings().verify ? start_verified_write(serial, now) : start_write(now);
    default: return start_getattr(in_turn, now);
    }
}

void nfs_worker::start_getattr(const nfs_file& asked, clock::time_point now) {
    call(nfs3::getattr, asked.handle, now, [this, &asked](const auto& results) -> std::optional<failure> {
        const auto* found = results.template get_if<nfs3::attributes>();
        if (found == nullptr) {
            return nfs_refusal(target_.identity, "GETATTR of " + asked.path, results.discriminant());
        }
        if (found->file_id == asked.attributes.file_id) { return std::nullopt; }
        return wrong_data(fmt::format("GETATTR of {} gave the attributes of another file", asked.path));
    });
}

void nfs_worker::start_lookup(const nfs_file& asked, clock::time_point now) {
    call(nfs3::lookup, asked.place, now, [this, &asked](const auto& results) -> std::optional<failure> {
        const auto* found = results.template get_if<nfs3::lookup_ok>();
        if (found == nullptr) {
            return nfs_refusal(target_.identity, "LOOKUP of " + asked.path, results.discriminant());
        }
        if (asked.is(*found)) { return std::nullopt; }
        return wrong_data(fmt::format("LOOKUP of {} found another file than at first", asked.path));
    });
}

void nfs_worker::start_read(clock::time_point now) {
    const std::uint64_t offset = blocks_.next() * settings().size;
    call(nfs3::read, {file().handle, offset, settings().size}, now, [this, offset](const read_results& results) {
        return check_read(results, offset,
                          settings().verify ? target_.contents.slice(offset, settings().size) : xdr::bytes{});
    });
}

void nfs_worker::start_write(clock::time_point now) {
    call(nfs3::write, write_of(blocks_.next() * settings().size, payload_), now,
         [this](const write_results& results) { return check_write(results); });
}

/// Reading the file back at the end would see only the last WRITE to each block.
void nfs_worker::start_verified_write(std::uint32_t serial, clock::time_point now) {
    const std::uint64_t block = blocks_.claim();
    const std::uint64_t offset = block * settings().size;
    const xdr::bytes data = payload_.slice(serial % payload_shifts, settings().size);
    const auto end = [this, block, now](std::optional<failure> failed) {
        blocks_.release(block);
        on_ended(now, std::move(failed));
    };
    const auto read_back = [this, offset, data, end](std::optional<failure> failed) {
        if (failed) { return end(std::move(failed)); }
        send(
            nfs3::read, {file().handle, offset, settings().size},
            [this, offset, data](const read_results& results) { return check_read(results, offset, data); }, end);
    };
    send(
        nfs3::write, write_of(offset, data), [this](const write_results& results) { return check_write(results); },
        read_back);
}

nfs3::write_args nfs_worker::write_of(std::uint64_t offset, xdr::bytes data) const {
    return {file().handle, offset, settings().size, target_.stability, std::move(data)};
}

std::optional<failure> nfs_worker::check_read(const read_results& results, std::uint64_t offset,
                                              const xdr::bytes& expected) const {
    const auto* got = results.get_if<nfs3::read_ok>();
    if (got == nullptr) { return nfs_refusal(target_.identity, "READ of " + file().path, results.discriminant()); }
    const xdr::bytes& data = got->data;
    if (got->count != data.size()) {
        return wrong_data(fmt::format("a READ's reply has a count of {}, but {} bytes", got->count, data.size()));
    }
    if (data.size() != settings().size) {
        return wrong_data(fmt::format(
            "a READ at byte {} of {} returned {} bytes of {}; {}", offset, file().path, data.size(), settings().size,
            got->end_of_file ? "the file has shrunk" : "if that is the server's limit, lower --size"));
    }
    if (expected.empty() || data == expected) { return std::nullopt; }
    if (!target_.is_scratch && got->of_file && got->of_file->modified != file().attributes.modified) {
        return failure{"file", file().path + " has been changed during the run; verify one that nobody writes to"};
    }
    const auto wrong = std::ranges::mismatch(data, expected).in1 - data.begin();
    return wrong_data(fmt::format("byte {} of a READ at byte {} of {} is not what {}", wrong, offset, file().path,
                                  target_.is_scratch ? "was written there" : "an earlier READ returned"));
}

std::optional<failure> nfs_worker::check_write(const write_results& results) const {
    const auto* written = results.get_if<nfs3::write_ok>();
    if (written == nullptr) { return nfs_refusal(target_.identity, "WRITE to " + file().path, results.discriminant()); }
    if (written->count != settings().size) {
        return wrong_data(fmt::format("the server wrote {} bytes of {}; if that is its limit, lower --size",
                                      written->count, settings().size));
    }
    // RFC 1813, section 3.3.7 calls that a violation of the protocol.
    if (written->committed < target_.stability) { return wrong_data("the server did not commit a stable WRITE"); }
    return std::nullopt;
}

}  // namespace rpcping
