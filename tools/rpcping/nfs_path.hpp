#pragma once
/// Exports and files as people type them. A path comes back with no doubled or trailing slash, and no ".".

#include <string>
#include <string_view>
#include <vector>

namespace rpcping {

/// Either may be empty.
struct located_path {
    std::string host;
    std::string path;

    bool operator==(const located_path&) const = default;
};

/// Splits `filer:/export` or `rdma://filer/export`. Anything else is all host.
located_path split_target(std::string_view text);
/// Reads `/export` or `filer:/export`. Throws std::invalid_argument.
located_path parse_export(std::string_view text);
/// Makes the path of a file relative to the export, whose own path it may start with. Throws std::invalid_argument.
std::string path_in_export(std::string_view export_path, std::string_view file);

std::vector<std::string> names_in(std::string_view path);
/// Whether `path` is `directory`, or lies below it.
bool is_within(std::string_view directory, std::string_view path);
/// Joins them with one slash, unless either is empty.
std::string joined(std::string_view directory, std::string_view below);

}  // namespace rpcping
