#include "nfs_path.hpp"

#include <rpcrdma/mount3.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace rpcping {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

std::string tidied(std::string_view path) {
    return fmt::format("{}{}", path.starts_with('/') ? "/" : "", fmt::join(names_in(path), "/"));
}

}  // namespace

located_path split_target(std::string_view text) {
    const std::size_t scheme_end = text.find("://");
    const std::size_t slash = text.find('/', scheme_end == nowhere ? 0 : scheme_end + 3);
    if (slash == nowhere || slash == 0) { return {std::string{text}, {}}; }
    const bool has_colon = text[slash - 1] == ':';
    // A URL may end with a slash, and name no export by that.
    if (!has_colon && (scheme_end == nowhere || slash + 1 == text.size())) { return {std::string{text}, {}}; }
    return {std::string{text.substr(0, has_colon ? slash - 1 : slash)}, tidied(text.substr(slash))};
}

located_path parse_export(std::string_view text) {
    located_path split = split_target(text);
    if (split.path.empty()) { split = {{}, tidied(text)}; }
    if (split.path.empty() || text.find("://") < text.find('/')) {
        throw std::invalid_argument{fmt::format("'{}' is not a path such as /export or filer:/export", text)};
    }
    if (split.path.size() > rpcrdma::mount3::max_path_bytes) {
        throw std::invalid_argument{
            fmt::format("MOUNT takes paths of at most {} bytes", rpcrdma::mount3::max_path_bytes)};
    }
    return split;
}

std::string path_in_export(std::string_view export_path, std::string_view file) {
    std::vector<std::string> names = names_in(file);
    if (std::ranges::count(names, "..") > 0) {
        throw std::invalid_argument{fmt::format("--file: '{}' has '..'; give the path down from the export", file)};
    }
    const bool repeats_export = file.starts_with('/') && is_within(export_path, file);
    return fmt::format(
        "{}", fmt::join(names.begin() + (repeats_export ? std::ssize(names_in(export_path)) : 0), names.end(), "/"));
}

std::vector<std::string> names_in(std::string_view path) {
    std::vector<std::string> names;
    while (!path.empty()) {
        const std::string_view name = path.substr(0, path.find('/'));
        if (!name.empty() && name != ".") { names.emplace_back(name); }
        path.remove_prefix(std::min(name.size() + 1, path.size()));
    }
    return names;
}

bool is_within(std::string_view directory, std::string_view path) {
    const std::vector<std::string> above = names_in(directory);
    const std::vector<std::string> all = names_in(path);
    return std::ranges::mismatch(above, all).in1 == above.end();
}

std::string joined(std::string_view directory, std::string_view below) {
    const bool needs_slash = !directory.empty() && !below.empty() && !directory.ends_with('/');
    return fmt::format("{}{}{}", directory, needs_slash ? "/" : "", below);
}

}  // namespace rpcping
