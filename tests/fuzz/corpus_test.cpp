#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <fstream>
#include <set>

namespace rpcrdma::fuzz {
namespace {

/// Each input, after the name of its target.
std::vector<std::pair<std::string, test::blob>> read_corpus() {
    std::ifstream corpus{CORPUS};
    std::vector<std::pair<std::string, test::blob>> inputs;
    for (std::string name, digits; corpus >> name && std::getline(corpus, digits);) {
        if (name != "#") { inputs.emplace_back(name, test::from_hex(digits)); }
    }
    REQUIRE_FALSE(inputs.empty());
    return inputs;
}

TEST_CASE("each target takes its corpus and survives every cut and every changed byte of it", "[fuzz]") {
    std::set<std::string> named;
    for (const auto& [name, whole] : read_corpus()) {
        CAPTURE(name, test::to_hex(whole));
        named.insert(name);
        const target parse = targets().at(name);
        CHECK(parse(whole));
        for (std::size_t index = 0; index < whole.size(); ++index) {
            CAPTURE(index);
            test::blob changed = whole;
            changed[index] ^= std::byte{0x81};
            REQUIRE_NOTHROW(parse(changed));
            REQUIRE_NOTHROW(parse(test::blob{whole.data(), whole.data() + index}));
        }
    }
    CHECK(named.size() == targets().size());
}

TEST_CASE("a server outlives a peer that leaves in any way at any byte", "[fuzz]") {
    const auto habits = GENERATE(0x00, 0x01, 0x02, 0x04, 0x05, 0x14, 0x25);
    for (auto [name, whole] : read_corpus()) {
        if (!name.ends_with("-server")) { continue; }
        whole.front() = static_cast<std::byte>(habits);
        for (std::size_t size = 1; size <= whole.size(); ++size) {
            CAPTURE(name, size, test::to_hex(whole));
            REQUIRE_NOTHROW(targets().at(name)(std::span{whole}.first(size)));
        }
    }
}

}  // namespace
}  // namespace rpcrdma::fuzz
