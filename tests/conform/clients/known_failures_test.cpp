#include "tests/support/catch.hpp"
#include "tools/conform/report.hpp"

namespace conform {
namespace {

const std::vector<rule> rules{{"drop-short", strength::must, "8166 4.5", "short"},
                              {"drop-done", strength::must, "8166 4.6.2", "done"},
                              {"write-no-pad", strength::should, "8166 3.4.6.2", "pad"}};

std::string listed_in(std::string_view text) {
    const known_failures known{text, rules};
    std::string names;
    for (const rule& each : rules) { names += known.lists(each) ? std::string{each.name} + ';' : ""; }
    return names;
}

TEST_CASE("known failures are read as people write them", "[conform]") {
    for (const std::string_view text : {
             "drop-short\ndrop-done\n",
             "drop-short\r\ndrop-done",
             "drop-short # see our bug 12\rdrop-done\r",
             "\xef\xbb\xbf# write-no-pad\n\n  drop-short\t\n\n\tDrop-Done#r\xe9solu\n",
             "drop-done, drop-short,\xc2\xa0\ndrop-short",
         }) {
        CAPTURE(text);
        CHECK(listed_in(text) == "drop-short;drop-done;");
    }
    CHECK(listed_in("").empty());
    CHECK(listed_in("# none yet\n").empty());
}

TEST_CASE("a word that names no check is refused with its line", "[conform]") {
    CHECK_THROWS_WITH(listed_in("# ours\r\n\r\ndrop-short flaky\r\n"),
                      "line 3: no check is named \"flaky\"; add --list to this command for the names, and start a "
                      "comment with #");
    CHECK_THROWS_WITH(listed_in("\r\rdrop"),
                      "line 3: no check is named \"drop\"; write each name in full, such as drop-short");
    CHECK_THROWS_WITH(listed_in({"\xff\xfe#\0", 4}), "it is UTF-16, or not text; save it as UTF-8");
}

TEST_CASE("only a MUST that is not listed breaks a report", "[conform]") {
    report made{.role = "client", .peer = "host"};
    for (const rule& each : rules) { made.findings.push_back({each, verdict::fail}); }
    made.known = {"drop-short", rules};
    CHECK(made.breaks_a_must());
    made.known = {"drop-short drop-done", rules};
    CHECK_FALSE(made.breaks_a_must());
    CHECK(summary_of(made) == "host: 0 passed, 2 MUST and 1 SHOULD failed (2 known), 0 skipped\n");
    CHECK(as_text(made.findings[0], made.known).find("short (a known failure)\n") != std::string::npos);
    CHECK(as_junit(made).find(R"(tests="3" failures="1" skipped="2")") != std::string::npos);
}

}  // namespace
}  // namespace conform
