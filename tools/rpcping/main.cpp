#include "command_line.hpp"
#include "tools/common/process.hpp"

int main(int argc, char** argv) {
    using namespace rpcping;
    return tools::run_program("rpcping", exit_failed, [&] {
        const command asked = read_command_line(argc, argv);
        if (const auto* calls = std::get_if<call_settings>(&asked)) { return run_calls(*calls); }
        if (const auto* server = std::get_if<serve_settings>(&asked)) { return run_server(*server); }
        if (const auto* devices = std::get_if<devices_settings>(&asked)) { return show_devices(*devices); }
        if (const auto* doctor = std::get_if<doctor_settings>(&asked)) { return run_doctor(*doctor); }
        return std::get<int>(asked);
    });
}
