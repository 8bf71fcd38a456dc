#pragma once

#include "tests/tools/nfs_client.hpp"
#include "tools/nfsd/caller.hpp"
#include "tools/nfsd/nfs_server.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace rpcrdma::test {

namespace fs = std::filesystem;

/// Gives this thread CAP_DAC_READ_SEARCH if it may have that, or takes it away.
inline void set_read_search(bool is_wanted) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    REQUIRE(::syscall(SYS_capget, &header, sets.data()) == 0);
    constexpr std::uint32_t bit = CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    sets[0].effective = (sets[0].effective & ~bit) | (is_wanted ? sets[0].permitted & bit : 0);
    REQUIRE(::syscall(SYS_capset, &header, sets.data()) == 0);
}

/// A server in this process, on loopback, for a new directory that has a secret beside it. The client is root.
class served_directory {
public:
    explicit served_directory(const std::function<void(nfsd::settings&)>& adjust = {}, bool may_open_by_handle = true)
        : may_open_by_handle_{may_open_by_handle} {
        ::umask(0);
        fs::create_directory(directory);
        fs::permissions(directory, fs::perms::all);
        std::ofstream{scratch.path / "secret"} << "outside";
        if (adjust) { adjust(chosen); }
        restart();
        root = nfs->mount(chosen.directory);
    }

    void restart() {
        nfs.reset();
        server.reset();
        set_read_search(may_open_by_handle_);  // The server's threads inherit it.
        server.emplace(chosen);
        set_read_search(true);
        nfs.emplace(server->nfs_addresses().front(), server->mount_addresses().front());
    }
    template <class Arguments, class Results>
    Results call(const procedure<Arguments, Results>& called, const std::type_identity_t<Arguments>& arguments,
                 const call_options& options = {}) {
        return (*nfs)(called, arguments, options);
    }
    [[nodiscard]] std::string contents(const fs::path& name) const {
        std::ifstream file{fs::path{chosen.directory} / name};
        return {std::istreambuf_iterator{file}, {}};
    }

    struct scratch_folder {
        explicit scratch_folder(const fs::path& parent = fs::temp_directory_path())
            : path{parent / "rpcrdma-test-XXXXXX"} {
            std::string pattern = path;
            REQUIRE(::mkdtemp(pattern.data()) != nullptr);
            path = pattern;
        }
        scratch_folder(const scratch_folder&) = delete;
        scratch_folder& operator=(const scratch_folder&) = delete;
        ~scratch_folder() {
            std::error_code ignored;
            fs::remove_all(path, ignored);
        }

        fs::path path;
    } scratch;
    fs::path directory = scratch.path / "export";
    nfsd::settings chosen{.directory = directory,
                          .listen = {{transport::iwarp, "127.0.0.1", 0}},
                          .mount_port = 0,
                          .squashes_root = false,
                          .registers = false,
                          .disk_threads = 2,
                          .acts_as_others = nfsd::can_act_as_others()};
    std::optional<nfsd::nfs_server> server;
    std::optional<nfs_client> nfs;
    nfs3::handle root;

private:
    bool may_open_by_handle_;
};

inline xdr::bytes text(std::string_view characters) { return xdr::bytes::copy_of(characters); }

}  // namespace rpcrdma::test
