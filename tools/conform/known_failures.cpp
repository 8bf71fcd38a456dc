#include "known_failures.hpp"

#include "tools/common/input.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

namespace conform {
namespace {

constexpr std::size_t max_file_bytes = 1 << 20;

std::vector<std::string> split(const std::string& text, const char* separators) {
    std::vector<std::string> parts;
    return boost::split(parts, text, boost::is_any_of(separators));
}

std::vector<std::string> lines_of(std::string text) {
    if (text.find('\0') != std::string::npos) {
        throw std::invalid_argument{"it is UTF-16, or not text; save it as UTF-8"};
    }
    // Files that were joined have a byte order mark in the middle too, and what was pasted has no-break spaces.
    boost::replace_all(text, "\xef\xbb\xbf", "");
    boost::replace_all(text, "\xc2\xa0", " ");
    boost::replace_all(text, "\r\n", "\n");
    return split(text, "\r\n");
}

std::string advice_on(const std::string& name, const std::vector<rule>& rules) {
    const auto longer = std::ranges::find_if(rules, [&](const rule& each) { return each.name.starts_with(name); });
    if (longer != rules.end()) { return fmt::format("write each name in full, such as {}", longer->name); }
    return "add --list to this command for the names, and start a comment with #";
}

}  // namespace

known_failures::known_failures(std::string_view text, const std::vector<rule>& rules) {
    constexpr std::size_t max_quoted_bytes = 60;
    std::size_t number = 0;
    for (const std::string& line : lines_of(std::string{text})) {
        ++number;
        for (const std::string& word : split(line.substr(0, line.find('#')), " \t,")) {
            if (word.empty()) { continue; }
            const std::string name = tools::lower_case(word);
            if (std::ranges::find(rules, name, &rule::name) == rules.end()) {
                throw std::invalid_argument{fmt::format("line {}: no check is named {:?}; {}", number,
                                                        word.substr(0, max_quoted_bytes), advice_on(name, rules))};
            }
            names_.insert(name);
        }
    }
}

known_failures known_failures::read(const std::string& path, const std::vector<rule>& rules) {
    try {
        std::ifstream file{path, std::ios::binary};
        std::string text(max_file_bytes + 1, '\0');
        file.read(text.data(), static_cast<std::streamsize>(text.size()));
        if (!file && !file.eof()) { throw std::invalid_argument{std::generic_category().message(errno)}; }
        text.resize(static_cast<std::size_t>(file.gcount()));
        if (text.size() > max_file_bytes) { throw std::invalid_argument{"it is larger than 1 MiB"}; }
        return {text, rules};
    } catch (const std::invalid_argument& wrong) {
        throw std::invalid_argument{fmt::format("--expect: {}: {}", path, wrong.what())};
    }
}

}  // namespace conform
