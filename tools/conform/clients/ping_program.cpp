#include "ping_program.hpp"

#include <boost/crc.hpp>

namespace conform::clients {
namespace {

enum ping_procedure : std::uint8_t { ping_null, ping_echo, ping_read, ping_write, ping_long, ping_pair };

void echo_blob(payload_reader& arguments, payload& reply, bool is_eligible) {
    reply.put({arguments.word()});
    if (is_eligible) {
        reply.put_eligible_opaque(arguments.eligible_opaque());
    } else {
        reply.put_opaque(arguments.opaque());
    }
    reply.put({arguments.word()});
}

void read(payload_reader& arguments, payload& reply) {
    const std::uint32_t offset = arguments.word();
    const std::uint32_t count = arguments.word();
    reply.put_eligible_opaque(pattern(offset, std::min(count, max_data_bytes)), count <= max_data_bytes);
}

void write(payload_reader& arguments, payload& reply) {
    const bool wants_checksum = arguments.word() != 0;
    const auto data = arguments.eligible_opaque();
    boost::crc_optimal<32, 0x1edc6f41, ~0U, ~0U, true, true> crc32c;
    if (wants_checksum) { crc32c.process_bytes(data.data(), data.size()); }
    reply.put({static_cast<std::uint32_t>(data.size()), wants_checksum ? crc32c.checksum() : 0});
}

}  // namespace

bool run_ping(call& made, payload_reader& arguments) {
    switch (made.procedure) {
    case ping_null: return true;
    case ping_echo: echo_blob(arguments, made.reply, true); break;
    case ping_read: read(arguments, made.reply); break;
    case ping_write: write(arguments, made.reply); break;
    case ping_long: echo_blob(arguments, made.reply, false); break;
    case ping_pair:
        echo_blob(arguments, made.reply, true);
        echo_blob(arguments, made.reply, true);
        break;
    default: return false;
    }
    made.kind = call_kind::data;
    return true;
}

}  // namespace conform::clients
