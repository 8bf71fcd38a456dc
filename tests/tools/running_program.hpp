#pragma once
/// The four programs, as an administrator runs them. They are this build's, or those in the folder that the
/// environment's RPCRDMA_PROGRAMS names.

#include "tests/support/text.hpp"

#include <rpcrdma/address.hpp>

#include <sys/resource.h>
#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace rpcrdma::test {

constexpr std::uint32_t ping_program = 0x20049001;

using command = std::vector<std::string>;

/// Polls until the condition holds, for a minute at most. Returns the condition.
[[nodiscard]] bool eventually(const std::function<bool()>& holds);

/// What `ulimit` sets: RLIMIT_AS in bytes, or RLIMIT_NOFILE.
struct ulimit {
    decltype(RLIMIT_AS) resource = RLIMIT_CORE;
    rlim_t value = 0;
};

/// A process, which is killed when this object ends.
class running_program {
public:
    explicit running_program(command line, ulimit limit = {});
    running_program(const running_program&) = delete;
    running_program& operator=(const running_program&) = delete;
    ~running_program();

    /// As a shell gives it, which is 128 + N after the signal N. Empty while the process runs.
    [[nodiscard]] std::optional<int> status();
    /// The status, or -1 if the process does not end.
    [[nodiscard]] int wait();
    void signal(int number) const;

    /// All that it has written so far.
    [[nodiscard]] std::string output() const;
    [[nodiscard]] std::string errors() const;

    /// Waits for a server to say where it listens. Returns false if it ends instead.
    [[nodiscard]] bool starts_listening();
    /// The address that it has announced for that transport.
    [[nodiscard]] address listener(transport scheme) const;
    /// That of rpcrdma-nfsd's MOUNT.
    [[nodiscard]] address mount_listener() const;

    [[nodiscard]] std::size_t descriptors() const;
    /// Whether all its threads come to sleep at once, as those of a process that spins never do.
    [[nodiscard]] bool comes_to_rest() const;

private:
    [[nodiscard]] address loopback_after(transport scheme, std::string_view label) const;
    [[nodiscard]] std::filesystem::path proc() const { return "/proc/" + std::to_string(id_); }

    int output_;
    int errors_;
    pid_t id_ = 0;
    std::optional<int> status_;
};

/// A temporary directory with one file, named `file`. Everyone may write to both.
class scratch_export {
public:
    scratch_export();
    scratch_export(const scratch_export&) = delete;
    scratch_export& operator=(const scratch_export&) = delete;
    ~scratch_export();

    [[nodiscard]] const std::string& path() const noexcept { return path_; }
    /// Serves it on `iwarp` and on `tcp`, to 127.0.0.1 alone.
    [[nodiscard]] command nfsd() const;

private:
    std::string path_;
};

/// Listens on `iwarp` and on `tcp`, for 127.0.0.1 alone.
[[nodiscard]] command gateway_to(const address& server);

}  // namespace rpcrdma::test
