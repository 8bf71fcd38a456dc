/// What the programs share: the allow list, JSON, and the flags in the library's messages.

#include "tests/support/catch.hpp"
#include "tools/common/allow_list.hpp"
#include "tools/common/json.hpp"
#include "tools/common/trouble_log.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

namespace tools {
namespace {

using names = std::vector<std::string>;

allow_list list_of(std::string_view entries) {
    allow_list list;
    list.add(entries);
    return list;
}

TEST_CASE("each form of --allow admits its hosts and no others", "[allow]") {
    const auto [entries, inside, outside] = GENERATE(table<const char*, names, names>({
        {"192.0.2.64/27", {"192.0.2.64", "192.0.2.95", "::ffff:192.0.2.70"}, {"192.0.2.63", "192.0.2.96", "127.0.0.1"}},
        {"192.0.2.77/24", {"192.0.2.1"}, {"192.0.3.77", "c000:24d::"}},
        {"10.0.0.0/8,172.16.0.0/16", {"10.9.9.9", "172.16.1.1"}, {"11.0.0.0", "172.17.0.0"}},
        {" 10.0.0.1, 10.0.0.3 ", {"10.0.0.1", "10.0.0.3"}, {"10.0.0.2"}},
        {"10.0.0.0/255.0.0.0", {"10.255.255.255"}, {"11.0.0.0"}},
        {"192.0.2.0/255.255.255.128", {"192.0.2.127"}, {"192.0.2.128"}},
        {"10.0.0.0/0.0.0.0", {"198.51.100.1"}, {"::1"}},
        {"0.0.0.0", {}, {"192.0.2.1", "127.0.0.1"}},
        {"0.0.0.0/0", {"192.0.2.1"}, {"2001:db8::1"}},
        {"::/0", {"2001:db8::1"}, {"192.0.2.1", "::ffff:192.0.2.1"}},
        {"*", {"192.0.2.1", "2001:db8::1"}, {"", "host", "192.0.2"}},
        {"[2001:db8::]/33", {"2001:db8:7fff::1"}, {"2001:db8:8000::"}},
        {"fe80::/10", {"fe80::1%eth0"}, {"fec0::1"}},
        {"::ffff:192.0.2.0/120", {"192.0.2.9"}, {"192.0.3.9"}},
        {"localhost", {"127.0.0.1"}, {"127.0.0.2", "localhost"}},
    }));
    const allow_list list = list_of(entries);
    CAPTURE(entries);
    for (const std::string& host : inside) {
        CAPTURE(host);
        CHECK(list.allows(host));
    }
    for (const std::string& host : outside) {
        CAPTURE(host);
        CHECK_FALSE(list.allows(host));
    }
}

TEST_CASE("a wrong entry of --allow is quoted and adds nothing", "[allow]") {
    const auto [entries, complaint] = GENERATE(table<const char*, std::string>({
        {",", "',' is not an address"},
        {"10.0.0.1,192.0.2", "'192.0.2' is not an address"},
        {"0x7f.1", "'0x7f.1' is not an address"},
        {"*.example", "'*.example' is not an address"},
        {"localhost/8", "'localhost/8' is not an address"},
        {"fe80::1%1", "'fe80::1%1' is not an address"},
        {"10.0.0.0/33", "'33' is out of range"},
        {"::ffff:10.0.0.0/95", "'95' is out of range"},
        {"10.0.0.0/255.0.255.0", "'255.0.255.0' is not a mask"},
        {"10.0.0.0/0.0.0.255", "'0.0.0.255' is not a mask"},
        {"10.0.0.0/255.0.0", "'255.0.0' is not a mask"},
    }));
    allow_list list;
    std::string said;
    try {
        list.add(entries);
    } catch (const std::invalid_argument& wrong) { said = wrong.what(); }
    CHECK(said.substr(0, complaint.size()) == complaint);
    CHECK(list.names() == allow_list{}.names());
}

TEST_CASE("the unspecified address in --allow draws a warning", "[allow]") {
    CHECK(list_of("0.0.0.0/0,::/0,*,10.0.0.0").warnings().empty());
    CHECK(list_of("0.0.0.0,::").warnings() ==
          names{"'0.0.0.0' is one address, which no client has; for every host write 0.0.0.0/0, or '*'",
                "'::' is one address, which no client has; for every host write ::/0, or '*'"});
}

TEST_CASE("JSON has plain decimals and keeps the order of its keys", "[json]") {
    using boost::json::array;
    CHECK(json_text(array{0.0, 3.0, with_decimals(0.00005004, 6), with_decimals(1234567.86, 1), -7, UINT64_MAX}) ==
          "[0.0,3.0,0.00005,1234567.9,-7,18446744073709551615]");
    CHECK(json_text(array{"a\"\\\n", "µs"}) == R"(["a\"\\\n","µs"])");
    CHECK(json_text(parse_json(R"({"z": {"a": [], "b": null}, "a": true})")) == R"({"z":{"a":[],"b":null},"a":true})");
}

TEST_CASE("each option that an error of the library names has a flag", "[log]") {
    std::set<std::string> flags;
    std::set<std::string> others;
    for (int code = 1; code < 1000; ++code) {
        std::string message = with_flags(rpcrdma::error_category().message(code));
        std::ranges::replace_if(
            message, [](char each) { return std::islower(each) == 0 && each != '_' && each != '-'; }, ' ');
        std::istringstream words{message};
        for (std::string word; words >> word;) {
            if (word.starts_with("--")) { flags.insert(word); }
            if (word.starts_with("max_") || word.ends_with("_timeout")) { others.insert(word); }
        }
    }
    // tests/interface/release_2_programs holds the programs to these.
    CHECK(flags == std::set<std::string>{"--max-connections", "--max-held-bytes", "--max-message-bytes",
                                         "--max-pinned-bytes", "--max-pool-bytes", "--stall-timeout"});
    // The one is a function. The other is above what --depth and --credits can reach.
    CHECK(others == std::set<std::string>{"max_call_bytes", "max_calls"});
}

}  // namespace
}  // namespace tools
