/// What the procedures of rpcrdma-nfsd do to files. The lab has the kernel's client try the same.

#include "tests/support/words.hpp"
#include "tests/tools/nfsd_fixture.hpp"

#include <set>

namespace rpcrdma::test {
namespace {

using nfs3::stability;

TEST_CASE("a file that is kept open follows its mode and its size and its removal", "[rfc1813-3.3.6][rfc1813-3.3.7]") {
    // In memory, writes take the shortcut too.
    const served_directory::scratch_folder in_memory{"/dev/shm"};
    const bool has_disk = GENERATE(false, true);
    served_directory served{[&](nfsd::settings& chosen) {
        fs::permissions(in_memory.path, fs::perms::all);
        if (!has_disk) { chosen.directory = in_memory.path; }
    }};
    const fs::path path = fs::path{served.chosen.directory} / "file";
    nfs_client& nfs = *served.nfs;
    const nfs3::handle file = nfs.create(served.root, "file", 0666);
    nfs.become({.uid = 4242, .gid = 4242});
    const auto read = [&] { return nfs(nfs3::read, {file, 0, 100}); };
    for (const char* data : {"one", "three", "eleven"}) {
        CHECK(ok(nfs.write(file, 0, text(data))).of_file.after->size == std::strlen(data));
        CHECK(ok(read()).data.text() == data);
    }

    fs::resize_file(path, 2);
    CHECK(ok(read()).data.text() == "el");
    CHECK(ok(read()).end_of_file);
    fs::permissions(path, fs::perms::owner_all);
    CHECK(read().discriminant() == nfs3::status::acces);
    CHECK(nfs.write(file, 0, text("x")).discriminant() == nfs3::status::acces);
    fs::remove(path);
    CHECK(read().discriminant() == nfs3::status::stale);
    CHECK(nfs.write(file, 0, text("x")).discriminant() == nfs3::status::stale);
}

TEST_CASE_METHOD(served_directory, "data is written and read at any offset", "[rfc1813-3.3.6][rfc1813-3.3.7]") {
    const nfs3::handle file = nfs->create(root, "file");
    constexpr std::uint64_t far = (std::uint64_t{5} << 30U) + 1;
    const xdr::bytes data = on_heap(1 << 20);
    CHECK(ok(nfs->write(file, far, data)).of_file.after->size == far + data.size());

    const nfs3::read_ok all = ok(call(nfs3::read, {file, far, 2 << 20}));
    CHECK(all.data == data);
    CHECK(all.count == data.size());
    CHECK(all.end_of_file);
    CHECK(all.of_file);
    const nfs3::read_ok hole = ok(call(nfs3::read, {file, far - 2, 5}));
    CHECK(same(hole.data.span(), blob(2) + pattern(3)));
    CHECK_FALSE(hole.end_of_file);
    for (const std::uint64_t offset : {far + data.size(), UINT64_MAX}) {
        const nfs3::read_ok nothing = ok(call(nfs3::read, {file, offset, 9000}));
        CHECK(nothing.data.empty());
        CHECK(nothing.end_of_file);
        CHECK(nothing.of_file);
    }
    // A client that left too little room gets what fits.
    CHECK(ok(call(nfs3::read, {file, far, 100'000}, {.bound = reply_bound{104, {8000}}})).count == 8000);
    CHECK(ok(call(nfs3::read, {file, far, 100'000}, {.bound = reply_bound{104}})).count == 5120 - 28 - 24 - 104);
}

TEST_CASE_METHOD(served_directory, "CREATE has three modes", "[rfc1813-3.3.8]") {
    using nfs3::create_mode;
    const nfs3::handle file = nfs->create(root, "file", 0640);
    nfs->write(file, 0, text("data"));
    CHECK(code(nfs->try_create(root, "file")) == status::exist);
    CHECK(ok(call(nfs3::create, {{root, "file"}, {create_mode::unchecked, nfs3::new_attributes{.mode = 0777}}}))
              .of_object->size == 4);
    const auto emptied =
        ok(call(nfs3::create, {{root, "file"}, {create_mode::unchecked, nfs3::new_attributes{.size = 0}}}));
    CHECK(emptied.object == file);
    CHECK(emptied.of_object->size == 0);
    CHECK(emptied.of_object->mode == 0640);

    const auto exclusive = [&](std::uint8_t mark) {
        return call(nfs3::create, {{root, "once"},
                                   {create_mode::exclusive,
                                    nfs3::verifier{std::byte{0xff}, {}, {}, {}, {}, {}, {}, std::byte{mark}}}});
    };
    const nfs3::handle once = *ok(exclusive(1)).object;
    restart();
    CHECK(ok(exclusive(1)).object == once);
    CHECK(code(exclusive(2)) == status::exist);
}

TEST_CASE_METHOD(served_directory, "SETATTR applies all that it is given unless its guard fails", "[rfc1813-3.3.2]") {
    const nfs3::handle file = nfs->create(root, "file");
    const nfs3::new_attributes wanted{
        .mode = 0600, .size = 10, .modified = {nfs3::time_source::client, nfs3::timestamp{1000, 5}}};
    CHECK(call(nfs3::setattr, {file, wanted, nfs3::timestamp{1, 1}}).code == status::not_sync);
    const nfs3::change changed = call(nfs3::setattr, {file, wanted, nfs->attributes(file).changed}).changed;
    CHECK(changed.before->size == 0);
    CHECK(changed.after->size == 10);
    CHECK(changed.after->mode == 0600);
    CHECK(changed.after->modified == nfs3::timestamp{1000, 5});
}

TEST_CASE_METHOD(served_directory, "a listing gives each name once within the size asked for",
                 "[rfc1813-3.3.16][rfc1813-3.3.17]") {
    std::multiset<std::string> expected{".", ".."};
    for (int index = 0; index < 300; ++index) {
        std::ofstream{directory / *expected.insert(std::to_string(index) + std::string(index % 250, 'n'))}.close();
    }
    const std::uint32_t max_bytes = GENERATE(600U, 4000U, 100'000U);

    const auto list_all = [&](const auto& called, auto asked) {
        std::multiset<std::string> names;
        for (bool at_end = false; !at_end;) {
            const auto results = call(called, asked);
            CHECK(xdr::encode(results)->size() <= max_bytes);
            for (const auto& entry : ok(results).entries) {
                names.insert(entry.name);
                asked.cookie = entry.cookie;
                if (entry.name == "..") { CHECK(entry.file_id == nfs->attributes(root).file_id); }
            }
            at_end = ok(results).end_of_directory;
            if (names.size() < 10) { restart(); }
        }
        return names;
    };
    CHECK(list_all(nfs3::readdir, nfs3::readdir_args{.directory = root, .max_bytes = max_bytes}) == expected);
    CHECK(list_all(nfs3::readdirplus, nfs3::readdirplus_args{.directory = root, .max_bytes = max_bytes}) == expected);
    CHECK(code(call(nfs3::readdir, {.directory = root, .max_bytes = 110})) == status::toosmall);
}

TEST_CASE_METHOD(served_directory, "links and special files are made and removed",
                 "[rfc1813-3.3.10][rfc1813-3.3.11][rfc1813-3.3.15]") {
    const std::string target(4095, 'x');
    CHECK(ok(call(nfs3::readlink, *ok(call(nfs3::symlink, {{root, "link"}, {}, target})).object)).text == target);
    const auto pipe =
        ok(call(nfs3::mknod, {{root, "pipe"}, {nfs3::file_type::fifo, nfs3::new_attributes{.mode = 0600}}}));
    CHECK(pipe.of_object->type == nfs3::file_type::fifo);
    CHECK(code(call(nfs3::read, {*pipe.object, 0, 1})) == status::inval);

    const nfs3::handle file = nfs->create(root, "file");
    CHECK(call(nfs3::link, {file, {root, "second"}}).of_file->links == 2);
    CHECK(call(nfs3::remove, {root, "second"}).code == status::ok);
    CHECK(nfs->attributes(file).links == 1);

    CHECK(ok(call(nfs3::fsstat, root)).total_bytes == fs::space(directory).capacity);
    CHECK(ok(call(nfs3::fsinfo, root)).write_bytes.most == 1 << 20);
    CHECK(ok(call(nfs3::pathconf, root)).max_name_bytes == 255);
}

TEST_CASE_METHOD(served_directory, "arguments that make no sense get the right error", "[rfc1813-2.6]") {
    const nfs3::handle file = nfs->create(root, "file");
    const nfs3::handle folder = nfs->mkdir(root, "folder");
    nfs->create(folder, "inner");

    CHECK(code(call(nfs3::lookup, {root, "none"})) == status::noent);
    CHECK(code(call(nfs3::lookup, {file, "x"})) == status::notdir);
    CHECK(code(call(nfs3::lookup, {root, std::string(256, 'x')})) == status::nametoolong);
    CHECK(code(call(nfs3::read, {folder, 0, 1})) == status::isdir);
    CHECK(code(call(nfs3::readlink, file)) == status::inval);
    CHECK(code(call(nfs3::readdir, {.directory = file, .max_bytes = 1000})) == status::notdir);
    CHECK(code(call(nfs3::readdir, {.directory = root, .cookie = UINT64_MAX, .max_bytes = 1000})) ==
          status::bad_cookie);
    CHECK(code(call(nfs3::write, {file, 0, 5, {}, text("four")})) == status::inval);
    CHECK(code(nfs->write(file, 0, text("x"), stability{3})) == status::inval);
    CHECK(code(nfs->write(file, INT64_MAX, text("x"))) == status::fbig);
    CHECK(code(call(nfs3::setattr, {file, {.size = UINT64_MAX}})) == status::fbig);
    CHECK(code(call(nfs3::setattr, {folder, {.size = 0}})) == status::isdir);
    CHECK(code(call(nfs3::mkdir, {{root, "folder"}})) == status::exist);
    CHECK(code(call(nfs3::symlink, {{root, "link"}, {}, std::string(4096, 'x')})) == status::nametoolong);
    CHECK(code(call(nfs3::mknod, {{root, "odd"}, decltype(nfs3::mknod_args::what){nfs3::file_type::regular}})) ==
          status::badtype);
    CHECK(code(call(nfs3::remove, {root, "folder"})) == status::isdir);
    CHECK(code(call(nfs3::rmdir, {root, "file"})) == status::notdir);
    CHECK(code(call(nfs3::rmdir, {root, "folder"})) == status::notempty);
    CHECK(code(call(nfs3::rename, {{root, "folder"}, {folder, "below"}})) == status::inval);
    CHECK(code(call(nfs3::link, {folder, {root, "again"}})) == status::isdir);
    CHECK(contents("file").empty());
}

TEST_CASE_METHOD(served_directory, "arguments that are cut short are garbage to every procedure", "[rfc5531-9]") {
    for (std::uint32_t number = 1; number <= 21; ++number) {
        for (const words& arguments : {words{}, words{24, 1}, words{65} + words(100), words{0xffffffff}}) {
            CAPTURE(number, arguments);
            CHECK(nfs->rpc.wait(
                      nfs->start(raw_procedure{number}, xdr::buffer{xdr::bytes::copy_of(to_bytes(arguments))})) ==
                  errc::garbage_arguments);
        }
    }
    CHECK(nfs->rpc.wait(nfs->start(procedure<>{22}, {})) == errc::procedure_unavailable);
}

}  // namespace
}  // namespace rpcrdma::test
