/// READ, WRITE and LOOKUP of NFS 3 (RFC 1813).

#include "service.hpp"

namespace conform {
namespace {

constexpr std::uint32_t lookup = 3;
constexpr std::uint32_t read = 6;
constexpr std::uint32_t write = 7;
constexpr std::size_t attribute_words = 21;

class nfs_service final : public service {
public:
    explicit nfs_service(nfs_files files) : files_{std::move(files)} {}

    split_call store(probe& link, const blob& data) override {
        const auto size = static_cast<std::uint32_t>(data.size());
        return {call(link, write) + opaque(files_.written) + words{0, 0, size, 0, size}, data};
    }

    /// It is read back in the form that every server has, and on a connection that nothing odd has been sent on.
    void expect_stored(probe& link, const answer& got, const blob& data) override {
        link.expect(got.is_success() && part(got.results(), 0, 1) == words{0}, "a WRITE that succeeds");
        probe other{link.server()};
        const auto size = static_cast<std::uint32_t>(data.size());
        const wire_chunk room = other.sink({size + 4});
        other.ask({.writes = {room}}, call(other, read) + opaque(files_.written) + words{0, 0, size});
        link.expect(other.contents({room[0].cut(size)}) == data, "the file to hold the data that was sent",
                    "a READ gave other data");
    }

    words fetch(probe& link, std::uint32_t count) override {
        return call(link, read) + opaque(files_.read) + words{0, 0, count};
    }
    [[nodiscard]] const blob& fetched_data() const override { return files_.data; }
    [[nodiscard]] std::size_t length_index(const words& results) const override {
        return 4 + (part(results, 1, 1) == words{1} ? attribute_words : 0);
    }

    split_call not_eligible(probe& link) override {
        const auto name = std::as_bytes(std::span{std::string_view{read_name}});
        return {call(link, lookup) + opaque(files_.folder) + words{static_cast<std::uint32_t>(name.size())},
                {name.begin(), name.end()}};
    }

    words call(probe& link, std::uint32_t procedure) const override {
        return words{link.server().next_xid++, 0, 2, 100003, 3, procedure} + files_.credential + words{0, 0};
    }

private:
    nfs_files files_;
};

}  // namespace

std::unique_ptr<service> make_nfs_service(nfs_files files) { return std::make_unique<nfs_service>(std::move(files)); }

}  // namespace conform
