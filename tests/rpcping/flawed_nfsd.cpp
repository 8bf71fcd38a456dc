/// An NFSv3 server that is wrong or awkward on purpose. It relays calls to a sound one, and changes some on the way.
///
///   flawed_nfsd FLAW URL-TO-LISTEN-AT URL-OF-SOUND-SERVER

#include <rpcrdma/client.hpp>
#include <rpcrdma/nfs3.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/io_context.hpp>
#include <fmt/core.h>

namespace {

namespace nfs3 = rpcrdma::nfs3;
namespace xdr = rpcrdma::xdr;
using rpcrdma::request;

/// Only READs and WRITEs of this size go wrong, which spares those that fill a file or copy it inline.
constexpr std::uint32_t flawed_size = 10'001;
/// Only that one of its kind goes wrong, so that a check of the first or the last would miss it.
constexpr int flawed_call = 7;

class relay {
public:
    relay(boost::asio::io_context& io, std::string flaw, std::string_view sound)
        : flaw_{std::move(flaw)}, client_{io.get_executor(), sound, nfs3::program, nfs3::version} {}

    void operator()(request call) {
        if (flaw_ == "reserved-port" && call.procedure() != 0 && call.connection().remote.port >= 1024) {
            return call.deny(rpcrdma::auth_status::too_weak);
        }
        switch (call.procedure()) {
        case nfs3::null.number: return call.reply();
        case nfs3::getattr.number: return pass(std::move(call), nfs3::getattr);
        case nfs3::lookup.number: return pass(std::move(call), nfs3::lookup);
        case nfs3::read.number: return pass(std::move(call), nfs3::read);
        case nfs3::write.number: return pass(std::move(call), nfs3::write);
        case nfs3::create.number: return pass(std::move(call), nfs3::create);
        case nfs3::fsinfo.number: return pass(std::move(call), nfs3::fsinfo);
        case nfs3::commit.number: return pass(std::move(call), nfs3::commit);
        case nfs3::remove.number:
            if (flaw_ == "refused-remove") { return call.reply(nfs3::change_result{nfs3::status::rofs}); }
            return pass(std::move(call), nfs3::remove);
        default: return call.fail(rpcrdma::errc::procedure_unavailable);
        }
    }

private:
    template <class Ok, class Failed>
    using outcome = nfs3::outcome<Ok, Failed>;

    template <class Arguments, class Results>
    void pass(request call, const rpcrdma::procedure<Arguments, Results>& called) {
        const Arguments asked = call.decode<Arguments>().value();
        const rpcrdma::opaque_auth credential = call.credential();
        client_.async_call(called, spoiled(asked), {.credential = &credential},
                           [this, asked, call = std::move(call)](std::error_code, rpcrdma::reply<Results> got) mutable {
                               if (flaw_ == "lost-create" && call.procedure() == nfs3::create.number) {
                                   return call.drop();
                               }
                               spoil(asked, *got);
                               call.reply(*got);
                           });
    }

    bool strikes(std::string_view flaw, std::uint32_t size = flawed_size) {
        return flaw_ == flaw && size == flawed_size && ++chances_ == flawed_call;
    }

    static xdr::bytes with_a_bit_flipped(const xdr::bytes& data) {
        xdr::bytes copy = xdr::bytes::copy_of(data.span());
        copy.span().back() ^= std::byte{1};
        return copy;
    }

    template <class Arguments>
    Arguments spoiled(Arguments asked) {
        return asked;
    }

    nfs3::range_args spoiled(nfs3::range_args asked) {
        if (strikes("misplaced-read", asked.count)) { asked.offset -= asked.count; }
        if (strikes("short-read", asked.count)) { --asked.count; }
        return asked;
    }

    nfs3::write_args spoiled(nfs3::write_args asked) {
        if (strikes("corrupt-write", asked.count)) { asked.data = with_a_bit_flipped(asked.data); }
        if (strikes("dropped-write", asked.count)) { asked.data.truncate(0); }
        if (strikes("short-write", asked.count)) { asked.data.truncate(asked.count - 1); }
        if (flaw_ == "small-limits") { asked.data.truncate(1500); }
        if (flaw_ == "unstable") { asked.stable = nfs3::stability::unstable; }
        asked.count = static_cast<std::uint32_t>(asked.data.size());
        return asked;
    }

    template <class Arguments, class Ok, class Failed>
    void spoil(const Arguments& asked, outcome<Ok, Failed>& results) {
        if (Ok* ok = results.template get_if<Ok>()) { spoil_success(asked, *ok); }
        if (std::is_same_v<Ok, nfs3::write_ok> && strikes("full-disk")) {
            results = outcome<Ok, Failed>{nfs3::status::nospc};
        }
        // The first COMMIT is that of the filling.
        if (std::is_same_v<Ok, nfs3::commit_ok> && flaw_ == "failed-commit" && ++chances_ == 2) {
            results = outcome<Ok, Failed>{nfs3::status::io};
        }
    }
    static void spoil(const nfs3::place& /*asked*/, nfs3::change_result& /*removed*/) {}

    void spoil_success(const nfs3::handle& /*asked*/, nfs3::attributes& found) {
        if (strikes("wrong-file")) { ++found.file_id; }
    }
    void spoil_success(const nfs3::place& /*asked*/, nfs3::lookup_ok& found) {
        if (flaw_ == "terse") { found.of_object.reset(); }
        if (strikes("wrong-file")) { found = {nfs3::handle(4), {}, {}}; }
    }
    void spoil_success(const nfs3::range_args& asked, nfs3::read_ok& read) {
        if (strikes("corrupt-read", asked.count)) { read.data = with_a_bit_flipped(read.data); }
    }
    void spoil_success(const nfs3::write_args& asked, nfs3::write_ok& written) const {
        if (flaw_ == "dropped-write") { written.count = asked.count; }
        if (flaw_ == "unstable") { written.committed = nfs3::stability::unstable; }
    }
    void spoil_success(const nfs3::create_args& /*asked*/, nfs3::create_ok& created) const {
        if (flaw_ == "terse") { created = {}; }
    }
    void spoil_success(const nfs3::handle& /*asked*/, nfs3::fsinfo_ok& sizes) const {
        if (flaw_ != "small-limits") { return; }
        sizes.read_bytes.most = 8192;
        sizes.write_bytes.most = 2048;
    }
    static void spoil_success(const nfs3::range_args& /*asked*/, nfs3::commit_ok& /*committed*/) {}

    std::string flaw_;
    rpcrdma::client client_;
    int chances_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 4) { throw std::invalid_argument{"it takes a flaw and two URLs"}; }
    const std::string flaw = argv[1];
    boost::asio::io_context io;
    relay calls{io, flaw, argv[3]};
    rpcrdma::server server{io.get_executor()};
    server.serve(nfs3::program, flaw == "version-4" ? 4 : nfs3::version, std::ref(calls));
    fmt::print("listening on {}\n", to_string(server.listen(argv[2]).front()));
    std::fflush(stdout);
    io.run();
} catch (const std::exception& failure) {
    std::fprintf(stderr, "flawed_nfsd: %s\n", failure.what());
    return 1;
}
