/// READ, WRITE and LOOKUP of NFSv3 (RFC 1813).

#include "service.hpp"

namespace conform {
namespace {

constexpr std::uint32_t lookup = 3;
constexpr std::uint32_t read = 6;
constexpr std::uint32_t write = 7;
constexpr std::size_t attribute_words = 21;
constexpr std::size_t earlier_attribute_words = 6;

/// The index that follows the optional value at `index`.
std::size_t after(const words& results, std::size_t index, std::size_t value_words) {
    return index + 1 + (part(results, index, 1) == words{1} ? value_words : 0);
}

class nfs_service final : public service {
public:
    explicit nfs_service(nfs_files files) : files_{std::move(files)} {}

    split_call store(probe& link, const blob& data) override {
        const std::uint32_t size = within(static_cast<std::uint32_t>(data.size()), files_.max_write_bytes);
        return {call(link, write) + opaque(files_.written) + words{0, 0, size, 0, size},
                {data.begin(), data.begin() + size}};
    }

    /// It is read back in the form that every server has, and on a connection that nothing odd has been sent on.
    /// A WRITE may be short (RFC 1813, section 3.3.7).
    void expect_stored(probe& link, const answer& got, const blob& data) override {
        const words results = got.results();
        link.expect(got.is_success() && part(results, 0, 1) == words{0}, "a WRITE that succeeds");
        const std::size_t count_index = after(results, after(results, 1, earlier_attribute_words), attribute_words);
        const std::uint32_t size = count_index < results.size() ? results[count_index] : 0;
        link.expect(size > 0 && size <= data.size(), "a count from 1 to the size of the data");
        link.expect(read_back(link.server(), size) == blob(data.begin(), data.begin() + size),
                    "the file to hold the data that was sent", "a READ gave other data");
    }

    words fetch(probe& link, std::uint32_t count) override {
        return call(link, read) + opaque(files_.read) + words{0, 0, within(count, files_.max_read_bytes)};
    }
    [[nodiscard]] std::uint32_t max_fetch_bytes() const override { return files_.max_read_bytes; }
    /// A READ may be short (RFC 1813, section 3.3.6).
    [[nodiscard]] std::uint32_t fetched_bytes(const words& results, std::uint32_t count) const override {
        return as_said(part(results, after(results, 1, attribute_words), 1), within(count, files_.max_read_bytes));
    }
    [[nodiscard]] const blob& fetched_data() const override { return files_.data; }
    [[nodiscard]] std::size_t length_index(const words& results) const override {
        return after(results, 1, attribute_words) + 2;
    }

    split_call not_eligible(probe& link) override {
        const auto name = std::as_bytes(std::span{std::string_view{read_name}});
        return {call(link, lookup) + opaque(files_.folder) + words{static_cast<std::uint32_t>(name.size())},
                {name.begin(), name.end()}};
    }

    words call(probe& link, std::uint32_t procedure) const override {
        return words{link.server().next_xid++, 0, 2, nfs_program, 3, procedure} + files_.credential + words{0, 0};
    }

private:
    /// The start of the file that is written to, or as much of it as comes.
    blob read_back(target& server, std::uint32_t size) const {
        probe link{server};
        const wire_chunk room = link.sink({size + 4});
        blob all;
        for (std::uint32_t offset = 0; offset < size; offset = static_cast<std::uint32_t>(all.size())) {
            const std::uint32_t count = std::min(size - offset, files_.max_read_bytes);
            const words results =
                link.ask({.writes = {room}}, call(link, read) + opaque(files_.written) + words{0, offset, count})
                    .results();
            if (part(results, 0, 1) != words{0}) { break; }
            all = all + link.contents({room[0].cut(fetched_bytes(results, count))});
        }
        return all;
    }

    nfs_files files_;
};

}  // namespace

std::unique_ptr<service> make_nfs_service(nfs_files files) { return std::make_unique<nfs_service>(std::move(files)); }

}  // namespace conform
