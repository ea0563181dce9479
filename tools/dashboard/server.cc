#include "tools/dashboard/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "httplib.h"
#include "tools/dashboard/metrics.h"
#include "tools/dashboard/page.h"
#include "tools/dashboard/style.h"
#include "tools/terminal/lines.h"

namespace dormouse::dashboard {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

std::string NewSecret() {
  const InstanceId random = InstanceId::Random();
  return absl::StrFormat("%016x%016x", random.high, random.low);
}

// In a time that does not tell how much of it was right.
bool IsSecret(std::string_view given, std::string_view secret) {
  if (given.size() != secret.size()) return false;
  unsigned char difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ secret[i]);
  }
  return difference == 0;
}

// Another name means that some site's DNS has been pointed here. Any port will do, for tunnels.
bool IsForLoopback(const httplib::Request& request) {
  if (request.get_header_value_count("Host") != 1) return false;
  std::string host = absl::AsciiStrToLower(request.get_header_value("Host"));
  const size_t last = host.find_last_not_of("0123456789");
  if (last != std::string::npos && host[last] == ':') host.resize(last);
  return host == kLoopback || host == "localhost" || host == "[::1]";
}

int HttpStatusOf(const absl::Status& status) {
  if (status.ok()) return 200;
  if (ErrorOf(status) == Error::kInvalid || ErrorOf(status) == Error::kTooLarge) return 400;
  return ErrorOf(status) == Error::kNotFound ? 404 : 503;
}

void Answer(httplib::Response& response, int status, const std::string& body,
            const std::string& type = "text/plain") {
  response.status = status;
  response.set_content(body, type + "; charset=utf-8");
}

Query QueryOf(const httplib::Request& request) {
  Query query;
  Query::Fields(query, [&](const char* name, std::string& value) {
    value = request.get_param_value(name);
    query.is_search |= request.has_param(name) && &value != &query.live;
  });
  return query;
}

class HttpServer final : public Server {
 public:
  HttpServer(Source& source, ServerOptions options)
      : source_(source), options_(std::move(options)) {
    http_.set_default_headers({{"Cache-Control", "no-store"},
                               {"Content-Security-Policy",
                                "default-src 'none'; style-src 'self'; form-action 'self'; "
                                "base-uri 'none'; frame-ancestors 'none'"},
                               {"Cross-Origin-Opener-Policy", "same-origin"},
                               {"Cross-Origin-Resource-Policy", "same-origin"},
                               {"Referrer-Policy", "no-referrer"},
                               {"X-Content-Type-Options", "nosniff"}});
    // The library's default is SO_REUSEPORT, with which a second dashboard would share the port.
    http_.set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    });
    // No body is ever read, so nothing may follow a request.
    http_.set_keep_alive_max_count(1).set_keep_alive_timeout(2).set_tcp_nodelay(true);
    http_.set_pre_routing_handler([this](const auto& request, auto& response) {
      Handle(request, response);
      // The library has no setting for these. Its Brotli takes far longer than making the page.
      auto& own = const_cast<httplib::Request&>(request);
      own.headers.erase("Accept-Encoding");
      own.ranges.clear();
      return httplib::Server::HandlerResponse::Handled;
    });
  }

  ~HttpServer() override {
    http_.stop();
    if (listener_.joinable()) listener_.join();
  }

  absl::Status Listen() {
    port_ = options_.port;
    if (port_ == 0) {
      port_ = http_.bind_to_any_port(kLoopback);
    } else if (!http_.bind_to_port(kLoopback, port_)) {
      port_ = -1;
    }
    if (port_ < 0) {
      return MakeError(Error::kIoError,
                       absl::StrFormat("cannot listen on %s:%d: %s", kLoopback, options_.port,
                                       std::generic_category().message(errno)));
    }
    listener_ = std::thread([this] {
      http_.listen_after_bind();
      ended_ = true;
    });
    // Until then, `stop` would do nothing.
    while (!http_.is_running() && !ended_) absl::SleepFor(absl::Milliseconds(1));
    return absl::OkStatus();
  }

  std::string origin() const override { return absl::StrFormat("http://%s:%d", kLoopback, port_); }
  std::string page_path() const override { return page_path_; }

 private:
  void Handle(const httplib::Request& request, httplib::Response& response) {
    if (!IsForLoopback(request)) return Answer(response, 403, "The Host is not this machine.\n");
    if (request.method != "GET" && request.method != "HEAD") {
      response.set_header("Allow", "GET, HEAD");
      return Answer(response, 405, "The dashboard only reads.\n");
    }
    const std::string_view path = request.path;
    if (path == "/metrics") {
      const std::string& token = options_.metrics_token;
      if (!token.empty() &&
          IsSecret(request.get_header_value("Authorization"), "Bearer " + token)) {
        return AnswerMetrics(response);
      }
      response.set_header("WWW-Authenticate", "Bearer");
      return Answer(response, 401, "Give the token from --metrics-token-file.\n");
    }
    if (!IsSecret(path.substr(0, page_path_.size()), page_path_)) {
      return Answer(response, 403, "Use the whole address that `dormouse dashboard` printed.\n");
    }
    const std::string_view name = path.substr(page_path_.size());
    if (name == "style.css") return Answer(response, 200, kStyleSheet, "text/css");
    if (name == "metrics") return AnswerMetrics(response);
    if (!name.empty()) return Answer(response, 404, "There is no such page.\n");
    const Page page = RenderPage(options_.title, source_, QueryOf(request));
    Answer(response, HttpStatusOf(page.status), page.markup, "text/html");
  }

  void AnswerMetrics(httplib::Response& response) {
    const absl::StatusOr<View> view = source_.Look();
    if (!view.ok()) return Answer(response, 503, std::string(view.status().message()) + '\n');
    Answer(response, 200, Metrics(view->overview()), "text/plain; version=0.0.4");
  }

  Source& source_;
  const ServerOptions options_;
  const std::string page_path_ = '/' + NewSecret() + '/';
  httplib::Server http_;
  int port_ = 0;
  std::atomic<bool> ended_ = false;
  std::thread listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Source& source, ServerOptions options) {
  auto server = std::make_unique<HttpServer>(source, std::move(options));
  DM_RETURN_IF_ERROR(server->Listen());
  return server;
}

absl::StatusOr<std::string> TokenIn(const std::string& file) {
  const int made = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (made >= 0) {
    const absl::Status written = terminal::WriteAll(made, NewSecret() + '\n');
    close(made);
    if (!written.ok()) unlink(file.c_str());
    DM_RETURN_IF_ERROR(written);
  }
  const int descriptor =
      made >= 0 || errno == EEXIST ? open(file.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat info{};
  std::array<char, 1024> text{};
  const bool opened = descriptor >= 0 && fstat(descriptor, &info) == 0;
  const ssize_t size = opened ? read(descriptor, text.data(), text.size()) : -1;
  if (size < 0) {
    return MakeError(Error::kIoError, absl::StrFormat("cannot use %s: %s", file,
                                                      std::generic_category().message(errno)));
  }
  if ((info.st_mode & (S_IROTH | S_IWOTH)) != 0) {
    return MakeError(Error::kInvalid, file + " is open to all users: run chmod o-rw on it");
  }
  std::string token(absl::StripAsciiWhitespace({text.data(), static_cast<size_t>(size)}));
  if (token.size() < 16 || token.size() > 512 || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return MakeError(Error::kInvalid,
                     file + " must hold one word, of 16 to 512 ASCII letters, digits and signs");
  }
  return token;
}

}  // namespace dormouse::dashboard
