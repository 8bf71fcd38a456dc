#pragma once

#include <rpcrdma/auth.hpp>
#include <rpcrdma/connection_info.hpp>
#include <rpcrdma/error.hpp>
#include <rpcrdma/peer.hpp>
#include <rpcrdma/security.hpp>
#include <rpcrdma/xdr/codec.hpp>

#include <chrono>
#include <functional>
#include <optional>
#include <utility>

namespace rpcrdma {

namespace detail {
class incoming_call;
struct request_access;
}  // namespace detail

/// A call that awaits its answer. Answer it once, now or later and from any thread, even after its connection or
/// its server has gone. It is empty afterwards, and using it then throws std::logic_error.
/// One that is destroyed unanswered sends SYSTEM_ERR. An answer that throws, as with std::bad_alloc, has not been
/// given.
class RPCRDMA_API request {
public:
    request() noexcept = default;
    request(request&& other) noexcept : call_{std::exchange(other.call_, nullptr)} {}
    request& operator=(request other) noexcept {
        std::swap(call_, other.call_);
        return *this;
    }
    ~request() {
        if (call_ != nullptr) { give_up(); }
    }

    explicit operator bool() const noexcept { return call_ != nullptr; }

    /// References that these return last until the request is answered.
    [[nodiscard]] std::uint32_t xid() const;
    [[nodiscard]] std::uint32_t program() const;
    [[nodiscard]] std::uint32_t version() const;
    [[nodiscard]] std::uint32_t procedure() const;
    [[nodiscard]] const opaque_auth& credential() const;
    [[nodiscard]] const opaque_auth& verifier() const;
    /// A level of Kerberos's, and a principal that is not null, mean that the server has verified the call: see
    /// server_options::security. Its arguments and results are plain all the same.
    [[nodiscard]] rpcrdma::security security() const;
    [[nodiscard]] const rpcrdma::principal* principal() const;
    /// From now on, this connection's callbacks that name no credential are made at that level, in this call's context.
    /// `handle` is the client's name for it, as in NFSv4.1's `gcbp_handle_from_client`. Without one they use the
    /// server's, and move on to each context in which the same principal calls here. Throws std::invalid_argument
    /// unless both levels are Kerberos's.
    void protect_callbacks(rpcrdma::security level, std::span<const std::byte> handle = {});
    [[nodiscard]] const connection_info& connection() const;
    [[nodiscard]] rpcrdma::peer peer() const;
    /// Returns what set_user_data() was given for this connection, or null.
    [[nodiscard]] void* user_data() const;
    /// Gives the connection a pointer of yours, once; a second throws std::logic_error. It is released, on any thread,
    /// when the connection has closed, and its last request has been answered and its delivery told. So it may hold a
    /// `peer`.
    void set_user_data(std::shared_ptr<void> data);
    /// A time by which the whole call had arrived. Whatever was looked up after it is as fresh for this call as if it
    /// had been looked up for it, so calls that came together can share one look.
    [[nodiscard]] std::chrono::steady_clock::time_point arrived_by() const;
    /// Whether no answer can reach the client any more: its connection has closed, and the call has not come again on
    /// one that is open. Once true it stays so. It is cheap, and safe from any thread. A worker that then does not
    /// start the call drops or destroys the request, which the reply cache forgets, so that the call runs if it is sent
    /// again.
    [[nodiscard]] bool is_abandoned() const;

    /// Views in the result last until the request is answered; `xdr::bytes` last as long as they are kept.
    template <class Arguments>
    [[nodiscard]] result<Arguments> decode() const {
        return xdr::decode<Arguments>(arguments());
    }
    /// Returns the arguments undecoded. Whoever reads them must refuse a Read chunk that holds no DDP-eligible item
    /// (RFC 8166, section 6.1).
    [[nodiscard]] const xdr::message& arguments() const;

    /// The most encoded results that can go back, not counting DDP-eligible items that have a Write chunk.
    [[nodiscard]] std::size_t max_results_bytes() const;
    /// How many Write chunks the client offered, empty ones included.
    [[nodiscard]] std::size_t write_chunks() const;
    /// Returns the room for that eligible result, if the client offered a Write chunk for it.
    [[nodiscard]] std::optional<std::size_t> write_chunk_bytes(std::size_t index) const;

    /// Takes `bytes` for the results from the client's share of the server's memory, until the request is answered.
    /// This request is empty afterwards, and `then` gets it back, once: inside this function if a handler calls it and
    /// there is room, and otherwise on the connection's executor when there is. If the connection closes first, `then`
    /// runs with nothing reserved, and should ask is_abandoned(). An exception from `then` costs only its call.
    void reserve(std::size_t bytes, std::function<void(request)> then);
    /// Returns the pool of the connection's executor. Results that lie in it are sent with no copy, and what it does
    /// not need goes back to the system.
    [[nodiscard]] const xdr::pool& memory() const;

    /// Takes a range of a file for the results, as far as the file goes. Encode the piece's size, and not the range's.
    /// On `tcp`, and on `iwarp` without CRC, 64 KiB or more go from the page cache to the socket with no copy, so a
    /// change to the file may show until the client has them, and a truncation as zeros. Anything else is read into
    /// memory(). It fails with the errno of the read, a shortage, or errc::call_too_large above max_message_bytes.
    ///
    /// This one waits for the disk, and so is for a thread of your own.
    [[nodiscard]] result<xdr::file_piece> read_file(const xdr::file_range& range) const;
    /// This one fails with std::errc::operation_would_block instead, also if the file system cannot tell.
    [[nodiscard]] result<xdr::file_piece> try_read_file(const xdr::file_range& range) const;
    /// This one leaves what would wait to a helper thread of the executor, which reads one range at a time. This
    /// request is empty afterwards, and `then` gets it back, once: inside this function if nothing has to wait, and
    /// otherwise on the connection's executor, or with errc::closed on any thread if the call is abandoned. The
    /// descriptor must stay open until then. An exception from `then` costs only its call.
    void async_read_file(const xdr::file_range& range, std::function<void(request, result<xdr::file_piece>)> then);

    /// Has `then` told, once, what became of the answer. No error means that it has left: the device has completed its
    /// Send, or the socket has taken it. The client may still lose it with the connection. Otherwise the error is
    /// errc::reply_too_large, errc::connection_lost, errc::request_dropped, or why the results became SYSTEM_ERR. It
    /// runs on the connection's executor, or on any thread if the connection has closed. Call this at most once; a
    /// second throws std::logic_error.
    void on_delivery(std::function<void(std::error_code)> then);
    /// Sets the verifier of the reply, in place of AUTH_NONE.
    void set_verifier(opaque_auth verifier);
    /// Encodes before it returns. Large `xdr::bytes` are not copied, and must not change until they are released.
    /// Raw results are an `xdr::buffer`. Results that do not encode become SYSTEM_ERR.
    template <class Results = xdr::none>
    void reply(const Results& results = {}) {
        reply_with([&](xdr::encoder& out) { out.put(results); });
    }
    /// Replies as reply() does, with `encode(xdr::encoder&)` writing the results.
    template <class Encode>
    void reply_with(Encode&& encode) {
        std::forward<Encode>(encode)(start_results());
        send();
    }
    /// Sends errc::program_unavailable, procedure_unavailable or garbage_arguments. An error from decode() counts as
    /// the last, and any other as SYSTEM_ERR.
    void fail(std::error_code cause);
    /// Sends PROG_MISMATCH.
    void fail(version_range served);
    /// Refuses the credentials.
    void deny(auth_status reason);
    /// Closes the connection, which is the only way not to answer (RFC 7530, section 3.1.1). A server that is shutting
    /// down first sends the other replies that it owes there.
    void drop();

private:
    friend struct detail::request_access;

    explicit request(detail::incoming_call* owned) noexcept : call_{owned} {}
    [[nodiscard]] detail::incoming_call& call() const;
    [[nodiscard]] xdr::encoder& start_results();
    void send() noexcept;
    void give_up() noexcept;

    detail::incoming_call* call_ = nullptr;
};

/// Serves one version of one program, on the executor of the call's connection, which it must not hold up for long.
/// An exception from it is logged, and costs only its call.
using request_handler = std::function<void(request)>;

/// A Read chunk that is about to be fetched.
struct chunk_arrival {
    std::uint32_t program = 0;
    std::uint32_t version = 0;
    std::uint32_t procedure = 0;
    /// The arguments that come before it, the last of them its length word. They last until the placer returns.
    std::span<const std::byte> arguments = {};
    std::size_t size = 0;
    /// These two are never null, and last as the arguments do.
    const connection_info* connection = nullptr;
    const opaque_auth* credential = nullptr;
    /// See peer::id() and request::user_data().
    std::uint64_t peer_id = 0;
    void* user_data = nullptr;
};

/// Chooses where a chunk lands: in at least that many bytes, which nothing else uses until they come back. Given
/// fewer, or memory that the device cannot safely fill, the library uses its own, as it does after an exception.
using chunk_placer = std::function<xdr::bytes(const chunk_arrival&)>;

inline constexpr std::size_t max_scattered_pieces = 4096;
/// Works as a placer does, but chooses up to `max_scattered_pieces` that are filled in order, such as the pages of a
/// cache. Each costs an RDMA Read. Decode the item as `xdr::eligible<xdr::scattered>`; any other type costs a copy.
using chunk_scatterer = std::function<xdr::scattered(const chunk_arrival&)>;

}  // namespace rpcrdma
