/// READ, WRITE and LOOKUP of NFSv4. Each call has a session of its own, since nothing here learns what became of it.

#include "client.hpp"
#include "file_contents.hpp"

namespace conform::nfs4 {
namespace {

class compound_service final : public service {
public:
    explicit compound_service(files prepared) : files_{std::move(prepared)} {}

    split_call store(probe& link, const blob& data) override {
        const std::uint32_t size = within(static_cast<std::uint32_t>(data.size()), files_.max_write_bytes);
        return make(link, {putfh(files_.written), write(0, slice(data, 0, size))}).split();
    }
    void expect_stored(probe& link, const answer& got, const blob& data) override {
        const std::uint32_t count = results{link, got}.after(op::putfh).take_write(data.size());
        probe other{link.server()};
        client nfs{other, files_.caller};
        expect_written(link, read_back(other, nfs, files_, count), slice(data, 0, count));
    }

    words fetch(probe& link, std::uint32_t count) override {
        return make(link, {putfh(files_.read), read(0, within(count, files_.max_read_bytes))}).whole();
    }
    words fetch_in_vain(probe& link) override { return make(link, {putfh(files_.spare), read(0, vain_bytes)}).whole(); }
    [[nodiscard]] std::uint32_t max_fetch_bytes() const override { return files_.max_read_bytes; }
    /// A READ may be short (RFC 5661, section 18.22.3).
    [[nodiscard]] std::uint32_t fetched_bytes(const words& results, std::uint32_t count) const override {
        return as_said(part(results, length_index(results), 1), within(count, files_.max_read_bytes));
    }
    [[nodiscard]] const blob& fetched_data() const override { return files_.data; }
    [[nodiscard]] std::size_t length_index(const words& /*results*/) const override {
        constexpr std::size_t status_tag_and_count = 3;
        constexpr std::size_t of_sequence = 2 + session_id_words + 5;
        constexpr std::size_t of_putfh = 2;
        constexpr std::size_t of_read = 3;
        return status_tag_and_count + (files_.caller.minor_version > 0 ? of_sequence : 0) + of_putfh + of_read;
    }

    [[nodiscard]] bool is_bad_xdr(const words& results) const override {
        return !results.empty() && status{results[0]} == status::badxdr;
    }
    split_call not_eligible(probe& link) override {
        operation by_name = lookup(read_name);
        by_name.eligible = 0;
        return make(link, {putfh(files_.folder), by_name}).split();
    }

    words call(probe& link, std::uint32_t procedure) const override {
        return call_header(link.server(), files_.caller, procedure);
    }

private:
    compound make(probe& link, const operations& all) const { return client{link, files_.caller}.make(all); }

    files files_;
};

}  // namespace

std::unique_ptr<service> make_service(files prepared) {
    return std::make_unique<compound_service>(std::move(prepared));
}

}  // namespace conform::nfs4
