#pragma once

#include "tests/tools/nfs_client.hpp"
#include "tools/nfsd/caller.hpp"
#include "tools/nfsd/nfs_server.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace rpcrdma::test {

namespace fs = std::filesystem;

/// A server in this process, on loopback, for a new directory that has a secret beside it. The client is root.
class served_directory {
public:
    explicit served_directory(const std::function<void(nfsd::settings&)>& adjust = [](nfsd::settings&) {}) {
        ::umask(0);
        fs::create_directory(directory);
        fs::permissions(directory, fs::perms::all);
        std::ofstream{scratch.path / "secret"} << "outside";
        adjust(chosen);
        restart();
        root = nfs->mount(chosen.directory);
    }

    void restart() {
        nfs.reset();
        server.reset();
        server.emplace(chosen);
        nfs.emplace(server->nfs_addresses().front(), server->mount_addresses().front());
    }
    template <class Arguments, class Results>
    Results call(const procedure<Arguments, Results>& called, const std::type_identity_t<Arguments>& arguments,
                 const call_options& options = {}) {
        return (*nfs)(called, arguments, options);
    }
    [[nodiscard]] std::string contents(const fs::path& name) const {
        std::ifstream file{directory / name};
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
};

inline xdr::bytes text(std::string_view characters) { return xdr::bytes::copy_of(characters); }

}  // namespace rpcrdma::test
