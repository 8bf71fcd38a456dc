#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <fstream>
#include <set>

namespace rpcrdma::fuzz {
namespace {

TEST_CASE("each parser takes its corpus and survives every cut and every changed byte of it", "[fuzz]") {
    std::ifstream corpus{CORPUS};
    std::set<std::string> named;
    for (std::string name, digits; corpus >> name && std::getline(corpus, digits);) {
        if (name == "#") { continue; }
        CAPTURE(name, digits);
        named.insert(name);
        const target parse = targets().at(name);
        const test::blob whole = test::from_hex(digits);
        CHECK(parse(whole));
        for (std::size_t index = 0; index < whole.size(); ++index) {
            test::blob changed = whole;
            changed[index] ^= std::byte{0x81};
            REQUIRE_NOTHROW(parse(changed));
            REQUIRE_NOTHROW(parse(test::blob{whole.data(), whole.data() + index}));
        }
    }
    CHECK(named.size() == targets().size());
}

}  // namespace
}  // namespace rpcrdma::fuzz
