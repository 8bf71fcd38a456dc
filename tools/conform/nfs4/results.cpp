#include "results.hpp"

#include <fmt/core.h>

namespace conform::nfs4 {
namespace {

/// Less than was asked will do, but nothing only if nothing was.
bool is_progress(std::uint32_t count, std::size_t asked) noexcept {
    return count <= asked && (count > 0 || asked == 0);
}

}  // namespace

results::results(const probe& link, const answer& got) : reader{link, got.results()} {
    link.expect(got.is_success(), "the results of a COMPOUND");
    outcome_ = status{take_word()};
    take_opaque();  // The tag.
    left_ = take_word();
    has_used_slot_ = part(rest(), 0, 2) == words{static_cast<std::uint32_t>(op::sequence), 0};
    if (has_used_slot_) { after(op::sequence).take(session_id_words + 5); }
}

status results::take_status(op code) {
    const std::string wanted = "the result of " + name_of(code);
    link().expect(left_ > 0, wanted, "a COMPOUND that has ended with " + name_of(outcome_));
    --left_;
    const op came{take_word()};
    const status said{take_word()};
    link().expect(came == code, wanted, name_of(came) + " with " + name_of(said));
    return said;
}

results& results::after(op code) {
    const status said = take_status(code);
    if (said == status::delay) { throw skipped{"the server is busy, and has answered NFS4ERR_DELAY"}; }
    link().expect(said == status::ok, name_of(code) + " to succeed", name_of(said));
    return *this;
}

void results::expect_end() const {
    link().expect(left_ == 0 && rest().empty(), "a reply that ends with its last result",
                  fmt::format("{} more results, and {} more bytes", left_, 4 * rest().size()));
}

blob results::take_getfh() {
    constexpr std::size_t max_handle_bytes = 128;
    blob handle = after(op::getfh).take_opaque();
    link().expect(handle.size() <= max_handle_bytes, "a filehandle of at most 128 bytes");
    return handle;
}

void results::take_create() {
    after(op::create).take(change_info_words);
    take_array();
}

opened results::take_open() {
    constexpr std::uint32_t confirm_flag = 2;
    constexpr std::uint32_t read_delegation = 1;
    constexpr std::uint32_t write_delegation = 2;
    opened file{after(op::open).take(stateid_words)};
    take(change_info_words);
    file.needs_confirming = (take_word() & confirm_flag) != 0;
    take_array();
    if (const std::uint32_t kind = take_word(); kind == read_delegation || kind == write_delegation) {
        file.delegation = take(stateid_words);
    }
    return file;
}

std::uint64_t results::take_size() {
    const words bitmap = after(op::getattr).take_array();
    link().expect(part(bitmap, 0, 1) == words{size_attribute} && take_word() == 8, "the size, and no other attribute");
    return take_hyper();
}

std::uint32_t results::take_write(std::size_t sent_bytes) {
    const std::uint32_t count = after(op::write).take_word();
    link().expect(is_progress(count, sent_bytes), fmt::format("a WRITE of {} bytes, or a short one", sent_bytes),
                  fmt::format("a count of {}", count));
    take(1 + verifier_words);
    return count;
}

std::uint32_t results::take_read_length(std::uint32_t asked_bytes) {
    after(op::read).take_word();  // Whether the file ends there.
    const std::uint32_t length = take_word();
    link().expect(is_progress(length, asked_bytes), fmt::format("a READ of {} bytes, or a short one", asked_bytes),
                  fmt::format("a length of {}", length));
    return length;
}

}  // namespace conform::nfs4
