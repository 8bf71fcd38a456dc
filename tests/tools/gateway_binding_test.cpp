#include "tests/support/catch.hpp"
#include "tests/support/words.hpp"
#include "tools/gateway/binding.hpp"

#include <optional>

namespace rpcrdma::test {
namespace {

xdr::bytes bytes_of(const words& message) { return xdr::bytes::copy_of(to_bytes(message)); }

gateway::binding nfs(std::uint32_t version, std::uint32_t procedure, const opaque_auth& credential = {}) {
    return gateway::binding_of(100003, version, procedure, credential);
}

/// The data of the items that are marked, or nothing if the results do not parse.
std::optional<std::vector<blob>> placed(const words& results, const gateway::binding& rules, std::size_t chunks) {
    const xdr::bytes stream = bytes_of(results);
    const auto marked = gateway::mark(stream, rules, chunks);
    if (!marked) { return std::nullopt; }
    CHECK(marked->flatten() == stream);
    std::vector<blob> items;
    for (const auto& [position, length] : marked->items()) {
        items.emplace_back(stream.begin() + position, stream.begin() + position + length);
    }
    return items;
}

words compound(const std::vector<words>& operations, std::uint32_t first = 0) {
    words all = words{first} + opaque(pattern(3)) + words{static_cast<std::uint32_t>(operations.size())};
    for (const words& each : operations) { all = all + each; }
    return all;
}

words filler(std::size_t count) { return words(count, 25); }  // It would pass for a READ.
words read_result(const blob& data) { return words{25, 0, 1} + opaque(data); }

TEST_CASE("the data of READ and READLINK is found in NFS 3 with or without attributes", "[rfc8267-4]") {
    const words attributes = GENERATE(words{0}, words{1} + filler(21));
    const std::vector<blob> data{pattern(GENERATE(0, 5, 8))};
    CHECK(placed(words{0} + attributes + words{5, 1} + opaque(data[0]), nfs(3, 6), 1) == data);
    CHECK(placed(words{0} + attributes + opaque(data[0]), nfs(3, 5), 1) == data);
    CHECK(placed(words{70} + attributes, nfs(3, 6), 1) == std::vector<blob>{});
    CHECK(placed(words{0} + attributes + opaque(data[0]), nfs(3, 16), 1) == std::vector<blob>{});
}

TEST_CASE("a READ is found after the result of any other operation", "[rfc8267-6.4.1]") {
    const words stateid = filler(4);
    const words change = filler(5);
    const words bitmap{2, 25, 25};
    const words name = opaque(pattern(5));
    const words channel = filler(6) + words{1, 25};
    const words response = words{1} + stateid + filler(5);
    const words opened = words{18, 0} + stateid + change + words{25} + bitmap;
    const std::vector<words> others{words{3, 0} + filler(2),
                                    words{4, 0} + stateid,
                                    words{5, 0} + filler(2),
                                    words{6, 0} + change + bitmap,
                                    words{9, 0} + bitmap + name,
                                    words{10, 0} + name,
                                    words{11, 0} + change,
                                    words{12, 0} + stateid,
                                    {13, 0},
                                    words{14, 0} + stateid,
                                    {15, 0},
                                    opened + words{0},
                                    opened + words{1} + stateid + filler(4) + name,
                                    opened + words{2} + stateid + words{0, 1} + filler(5) + name,
                                    opened + words{3, 2, 1},
                                    opened + words{3, 0},
                                    words{20, 0} + stateid,
                                    words{21, 0} + stateid,
                                    {22, 0},
                                    words{26, 0} + filler(2) + words{1} + filler(2) + name + bitmap + name +
                                        words{0, 1},
                                    words{28, 0} + change,
                                    words{29, 0} + change + change,
                                    words{33, 0, 2, 1, 6} + name + filler(2),
                                    words{34, 0} + bitmap,
                                    words{35, 0} + filler(4),
                                    words{38, 0} + filler(4),
                                    words{41, 0} + filler(6),
                                    words{42, 0} + filler(4) + words{1} + bitmap + bitmap + filler(2) + name + name +
                                        words{1} + name + name + filler(3),
                                    words{43, 0} + filler(6) + channel + channel,
                                    words{46, 0, 1, 0},
                                    words{47, 0, 25} + name + bitmap,
                                    words{49, 0, 1} + filler(2),
                                    words{50, 0, 1} + stateid + words{1} + filler(6) + name,
                                    words{51, 0, 1} + stateid,
                                    words{53, 0} + filler(9),
                                    words{55, 0} + bitmap,
                                    words{60, 0} + response + filler(2),
                                    words{63, 0} + bitmap,
                                    words{67, 0} + filler(2) + words{0},
                                    words{68, 0, 1, 2, 0} + filler(2) + name + words{1} + filler(4),
                                    words{69, 0} + filler(3),
                                    words{70, 0} + response,
                                    {71, 0},
                                    words{72, 0} + name,
                                    words{73, 0} + change,
                                    words{74, 0} + filler(2) + words{2} + name + name + words{1},
                                    words{75, 0} + change};
    const std::vector<blob> data{pattern(101)};
    for (const words& other : others) {
        CAPTURE(other);
        CHECK(placed(compound({other, read_result(data[0]), {9999}}), nfs(4, 1), 1) == data);
    }
}

TEST_CASE("each READ or READLINK of a COMPOUND takes the next chunk", "[rfc8267-6.4.3]") {
    const std::vector<blob> data{pattern(7, 1), blob{}, pattern(9, 2)};
    const words results =
        compound({{22, 0}, read_result(data[0]), read_result(data[1]), words{27, 0} + opaque(data[2]), {25, 70}});
    CHECK(placed(results, nfs(4, 1), 5) == data);
    CHECK(placed(results, nfs(4, 1), 1) == std::vector<blob>{data[0]});
    CHECK(placed(results, nfs(4, 1), 0) == std::vector<blob>{});
}

TEST_CASE("results that do not parse as far as their data have none placed", "[rfc8267-6.4.1]") {
    CHECK_FALSE(placed(compound({{9999, 0}, read_result(pattern(8))}), nfs(4, 1), 1));
    CHECK(placed(compound({{10044, 10044}}), nfs(4, 1), 1) == std::vector<blob>{});
    const words whole = compound({{22, 0}, read_result(pattern(8))});
    for (std::size_t length = 0; length < whole.size(); ++length) {
        CHECK_FALSE(placed(part(whole, 0, length), nfs(4, 1), 1));
    }
}

std::optional<words> restored(const words& before, const blob& chunk, const words& after,
                              const gateway::binding& rules) {
    const auto offset = static_cast<std::uint32_t>(4 * before.size());
    const xdr::message arguments{bytes_of(before + after),
                                 {{xdr::bytes::copy_of(chunk), xdr::placed_item::route::read_chunk, offset}}};
    const auto whole = gateway::restore(arguments, rules);
    if (!whole) { return std::nullopt; }
    return to_words(whole->flatten().span());
}

TEST_CASE("a Read chunk is put back with its pad only where its item is eligible", "[rfc8166-6.1]") {
    const blob data = pattern(301);
    const words start = opaque({}) + words{1, 4, 53} + filler(8) + words{22} + opaque(pattern(20));
    const words write = start + words{38} + filler(7) + words{301};
    const words after{9, 1, 25};
    CHECK(restored(write, data, after, nfs(4, 1)).value() == write + to_words(data) + after);
    CHECK(restored(write, data + blob(3, std::byte{7}), after, nfs(4, 1)).value() == write + to_words(data) + after);
    CHECK(restored(start + words{6, 5, 301}, data, opaque(data) + words{0, 0}, nfs(4, 1)));

    CHECK_FALSE(restored(write, pattern(296), after, nfs(4, 1)));
    CHECK_FALSE(restored(start + words{15, 301}, data, after, nfs(4, 1)));
    CHECK_FALSE(restored(start + words{9999, 301}, data, after, nfs(4, 1)));
    CHECK_FALSE(restored({301}, data, {}, gateway::binding_of(100227, 3, 2, {})));
}

TEST_CASE("nothing is eligible in a body that RPCSEC_GSS wraps", "[rfc8166-8.2.2.3]") {
    const auto gss = [](std::uint32_t procedure, std::uint32_t service) {
        return nfs(3, 6, {auth_flavor::rpcsec_gss, bytes_of({1, procedure, 7, service, 0})});
    };
    const words results = words{0, 0, 4, 1} + opaque(pattern(4));
    CHECK(placed(results, gss(0, 1), 1)->size() == 1);
    for (const auto& wrapped : {gss(0, 2), gss(0, 3), gss(1, 1)}) { CHECK(placed(results, wrapped, 1)->empty()); }
}

TEST_CASE("NFSv2 has the same four eligible items as NFSv3", "[rfc8267-4]") {
    const std::vector<blob> data{pattern(301)};
    CHECK(placed(words{0} + filler(17) + opaque(data[0]), nfs(2, 6), 1) == data);
    CHECK(placed(words{0} + opaque(data[0]), nfs(2, 5), 1) == data);
    CHECK(placed({70}, nfs(2, 6), 1) == std::vector<blob>{});
    CHECK(restored(filler(11) + words{301}, data[0], {}, nfs(2, 8)));
    CHECK(restored(filler(8) + opaque(pattern(3)) + words{301}, data[0], filler(8), nfs(2, 13)));
    CHECK_FALSE(restored(filler(8) + words{301}, data[0], {}, nfs(2, 4)));
}

TEST_CASE("only calls that may change something must run once", "[gateway]") {
    const auto once = [](const gateway::binding& rules, const words& arguments = {}) {
        return rules.must_run_once({bytes_of(arguments)});
    };
    CHECK(once(nfs(2, 10)));
    CHECK(once(nfs(3, 12)));
    CHECK(once(nfs(3, 7)));
    CHECK(once(gateway::binding_of(99, 1, 1, {})));
    CHECK_FALSE(once(nfs(2, 6)));
    CHECK_FALSE(once(nfs(3, 6)));
    CHECK_FALSE(once(nfs(3, 1)));
    CHECK_FALSE(once(gateway::binding_of(99, 1, 0, {})));

    const words putfh = words{22} + opaque(to_bytes({28}));
    const words remove = words{28} + opaque(pattern(3));
    CHECK(once(nfs(4, 1), words{0, 0, 3} + putfh + words{10} + remove));
    CHECK_FALSE(once(nfs(4, 1), words{0, 0, 2} + putfh + words{25} + words(7, 28)));
    CHECK_FALSE(once(nfs(4, 1), words{0, 1, 3, 53} + filler(8) + putfh + remove));
}

TEST_CASE("a session's sizes are lowered to what its connection carries", "[rfc8267-6.5.1]") {
    const words first =
        GENERATE(words{1}, words{2, 53} + filler(8), words{4, 53} + filler(8) + words{24, 15} + opaque(pattern(5)));
    const auto fitted = [&](const words& operation) {
        const xdr::message arguments{bytes_of(words{0, 1} + first + operation)};
        ulb::fit_session(arguments, {1 << 20, 996, 2020});
        return part(to_words(arguments.stream.span()), 2 + first.size());
    };
    // The back channel keeps its 16 slots (RFC 5661, section 18.36.3).
    CHECK(fitted({43, 1, 2, 3, 7, /**/ 8, 2 << 20, 5000, 4000, 16, 64, 1, 9, /**/ 0, 4096, 4096, 0, 2, 16, 0, 77}) ==
          words{43, 1, 2, 3, 3, /**/ 0, 1 << 20, 5000, 4000, 16, 64, 1, 9, /**/ 0, 996, 2020, 0, 2, 16, 0, 77});
    CHECK(fitted({41, 1, 2, 3, 4, 3, 1}) == words{41, 1, 2, 3, 4, 3, 0});
    CHECK(fitted({43, 1, 2}) == words{43, 1, 2});
    CHECK(fitted({22, 4, 43}) == words{22, 4, 43});
}

}  // namespace
}  // namespace rpcrdma::test
