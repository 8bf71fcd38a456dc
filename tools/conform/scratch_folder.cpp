#include "scratch_folder.hpp"

#include <rpcrdma/client.hpp>
#include <rpcrdma/mount3.hpp>
#include <rpcrdma/rpcbind.hpp>

#include <boost/asio/io_context.hpp>
#include <fmt/core.h>

#include <unistd.h>

namespace conform {
namespace {

namespace nfs3 = rpcrdma::nfs3;

template <class Ok, class Outcome>
Ok success_of(const Outcome& outcome, std::string_view step) {
    if (outcome.discriminant() != nfs3::status::ok) {
        throw std::runtime_error{fmt::format("{} failed with the status {} ({})", step,
                                             static_cast<std::uint32_t>(outcome.discriminant()),
                                             to_string(outcome.discriminant()))};
    }
    return *outcome.template get_if<Ok>();
}

}  // namespace

/// Makes one call at a time.
class scratch_folder::caller {
public:
    caller(const rpcrdma::address& server, std::uint32_t program, const rpcrdma::client_options& options)
        : server_{to_string(server)}, client_{io_.get_executor(), server, program, 3, options} {}

    template <class Arguments, class Results>
    Results operator()(const rpcrdma::procedure<Arguments, Results>& called,
                       std::type_identity_t<Arguments> arguments) {
        std::optional<std::error_code> error;
        Results results;
        client_.async_call(called, std::move(arguments), {.resend = true},
                           [&](boost::system::error_code outcome, rpcrdma::reply<Results> got) {
                               error = outcome;
                               results = std::move(*got);
                           });
        for (io_.restart(); !error;) { io_.run_one(); }
        if (*error == rpcrdma::errc::auth_error) {
            throw std::system_error{*error, server_ + " must take sec=sys for the scratch folder"};
        }
        if (*error) { throw std::system_error{*error, server_}; }
        return results;
    }

private:
    std::string server_;
    boost::asio::io_context io_;
    rpcrdma::client client_;
};

scratch_folder::scratch_folder(const rpcrdma::address& server, std::optional<std::uint16_t> mount_port,
                               const std::string& path, std::chrono::milliseconds timeout, const scratch_plan& plan)
    : plan_{plan} {
    rpcrdma::client_options options{.call_timeout = timeout,
                                    .credential = {rpcrdma::auth_flavor::sys, xdr::bytes::copy_of(plan.credential)},
                                    .reserved_port = ::geteuid() == 0};
    files_.credential = words{1} + opaque(plan.credential);

    rpcrdma::address mounts{rpcrdma::transport::tcp, server.host};
    const auto port =
        mount_port ? *mount_port
                   : rpcrdma::rpcbind_look_up(mounts, rpcrdma::mount3::program, rpcrdma::mount3::version, timeout);
    if (!port) { throw std::runtime_error{"cannot find MOUNT: " + port.error().message() + " (see --mount-port)"}; }
    mounts.port = *port;
    caller ask_mount{mounts, rpcrdma::mount3::program, options};
    root_ = success_of<rpcrdma::mount3::mounted>(ask_mount(rpcrdma::mount3::mnt, path), "mounting " + path).root;
    ask_mount(rpcrdma::mount3::umnt, path);  // That only takes us off its list.

    nfs_ = std::make_unique<caller>(server, nfs3::program, options);
    success_of<nfs3::create_ok>((*nfs_)(nfs3::mkdir, {{root_, plan_.name}, {.mode = plan_.folder_mode}}),
                                "making a folder in " + path);
    try {
        fill();
    } catch (...) {
        remove();
        throw;
    }
}

scratch_folder::~scratch_folder() { remove(); }

void scratch_folder::fill() {
    caller& nfs = *nfs_;
    const auto find = [&](const blob& folder, const std::string& name) -> blob {
        return success_of<nfs3::lookup_ok>(nfs(nfs3::lookup, {folder, name}), "LOOKUP").object;
    };
    const auto create = [&](const std::string& name) {
        const nfs3::create_args asked{{files_.folder, name},
                                      {nfs3::create_mode::unchecked, nfs3::new_attributes{.mode = plan_.file_mode}}};
        success_of<nfs3::create_ok>(nfs(nfs3::create, asked), "CREATE");
        return find(files_.folder, name);
    };
    files_.folder = find(root_, plan_.name);
    files_.written = create(written_name);
    files_.read = create(read_name);
    files_.data = some_data(service::max_bytes);

    const auto sizes = success_of<nfs3::fsinfo_ok>(nfs(nfs3::fsinfo, root_), "FSINFO");
    files_.max_read_bytes = std::min(sizes.read_bytes.most, service::max_bytes);
    files_.max_write_bytes = std::min(sizes.write_bytes.most, service::max_bytes);
    if (files_.max_read_bytes == 0 || files_.max_write_bytes == 0) {
        throw std::runtime_error{"FSINFO gives an rtmax or a wtmax of 0"};
    }

    for (std::uint32_t offset = 0; offset < service::max_bytes;) {
        const std::uint32_t size = std::min({inline_piece_bytes, files_.max_write_bytes, service::max_bytes - offset});
        const xdr::bytes piece = xdr::bytes::borrow(std::span{files_.data}.subspan(offset, size));
        const auto written = success_of<nfs3::write_ok>(
            nfs(nfs3::write, {files_.read, offset, size, nfs3::stability::unstable, piece}), "WRITE");
        if (written.count == 0) { throw std::runtime_error{"WRITE wrote nothing"}; }
        offset += std::min(written.count, size);
    }
}

void scratch_folder::remove() const noexcept {
    try {
        for (const char* name : {written_name, read_name, link_name}) { (*nfs_)(nfs3::remove, {files_.folder, name}); }
        if ((*nfs_)(nfs3::rmdir, {root_, plan_.name}).code != nfs3::status::ok) {
            throw std::runtime_error{"RMDIR failed"};
        }
    } catch (const std::exception& failure) { report_leftover(plan_, failure.what()); }
}

}  // namespace conform
