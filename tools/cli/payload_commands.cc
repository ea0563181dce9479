// The commands that move bytes in and out of an instance: state get, state put and post.

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/cli/arguments.h"
#include "tools/cli/command.h"
#include "tools/cli/input.h"
#include "tools/cli/lookup.h"
#include "tools/cli/stores.h"
#include "tools/terminal/output.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

absl::Status PrintHex(std::string_view bytes) {
  constexpr size_t kPerLine = 16;
  for (size_t at = 0; at < bytes.size(); at += kPerLine) {
    std::string digits;
    std::string letters;
    for (const char c : bytes.substr(at, kPerLine)) {
      absl::StrAppendFormat(&digits, "%02x ", static_cast<uint8_t>(c));
      letters += absl::ascii_isprint(c) ? c : '.';
    }
    DM_RETURN_IF_ERROR(terminal::Print(absl::StrFormat("%08x  %-48s |%s|\n", at, digits, letters)));
  }
  return absl::OkStatus();
}

// Plain text as it is, and anything else in hex.
absl::Status PrintForTerminal(std::string_view bytes) {
  std::string flattened(bytes);
  std::ranges::replace_if(flattened, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  if (terminal::Escape(flattened) != flattened) return PrintHex(bytes);
  DM_RETURN_IF_ERROR(terminal::Print(bytes));
  return terminal::Print(bytes.ends_with('\n') ? "" : "\n");
}

absl::Status NeverSaved(InstanceId id) {
  return MakeError(Error::kNotReady, "instance " + id.ToString() + " has never saved a state");
}

absl::StatusOr<Bytes> BlobOf(const Instance& instance, const std::optional<std::string>& metadata) {
  if (!metadata) {
    if (!instance.initialized) return NeverSaved(instance.id);
    return instance.state;
  }
  const auto found = instance.metadata.find(*metadata);
  if (found != instance.metadata.end()) return found->second;
  return MakeError(Error::kNotFound, absl::StrFormat("instance %s has no metadata \"%s\"",
                                                     instance.id.ToString(), *metadata));
}

void AddStateGet(Commands& commands) {
  Command& get = commands.Add("Commands", "state get", "Write an instance's state to the output");
  const std::string& store = AddStoreArgument(get);
  auto& name = get.Keep<InstanceName>();
  auto& metadata = get.Keep<std::optional<std::string>>();
  name.Declare(get);
  get.Optional("--metadata NAME", metadata, "Write this value of its metadata instead");
  get.details = "A file or a pipe gets the exact bytes. A terminal gets plain text, or else hex.";
  get.examples = {"state get orders.dm order/1042 > state.bin"};
  get.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    DM_ASSIGN_OR_RETURN(const Found found, Find(*reader, name, Purpose::kRead));
    DM_ASSIGN_OR_RETURN(const WholeInstance instance, reader->Get(found.instance.id));
    DM_ASSIGN_OR_RETURN(const Bytes blob, BlobOf(instance, metadata));
    // Nothing in the bytes would show that a key had been taken for the start of an id.
    if (name.either && !found.key && !InstanceId::Parse(*name.either).ok()) {
      terminal::Note("Instance " + instance.id.ToString());
    }
    return terminal::OnTerminal() ? PrintForTerminal(blob.view()) : terminal::Print(blob.view());
  };
}

absl::Status ReplaceState(Store& store, const WholeInstance& instance, const Bytes& state) {
  // Only the machine that an instance is pinned to may load it.
  DM_ASSIGN_OR_RETURN(
      Owner owner, store.Register({.machine = instance.affinity.value_or("dormouse state put")}));
  DM_ASSIGN_OR_RETURN(Loaded loaded, owner.Load(instance.id, {.accept_suspended = true}));
  // A save that leaves an executing instance locked keeps its count of attempts.
  DM_RETURN_IF_ERROR(loaded.lock.Save({.state = state}));
  // The save has ended `recovered`, which may be all that would wake it. This brings that back.
  return instance.lost ? store.Control(Action::kUnlock, instance.id) : loaded.lock.Release();
}

struct StatePut {
  InstanceName name;
  std::optional<std::string> file;
  bool allow_empty = false;
};

absl::Status PutState(const std::string& store, StatePut put, bool as_json) {
  // Beside --id or --key, the one argument after STORE is the file.
  if ((put.name.id || put.name.key) && !put.file) std::swap(put.name.either, put.file);
  DM_ASSIGN_OR_RETURN(const auto input, Input::Open(put.file));
  DM_ASSIGN_OR_RETURN(Workbench bench, Workbench::Open(store));
  DM_ASSIGN_OR_RETURN(const Found found, Find(*bench.reader, put.name, Purpose::kChange));
  if (!found.instance.initialized) return NeverSaved(found.instance.id);
  DM_ASSIGN_OR_RETURN(const std::vector<WholeInstance> before,
                      bench.reader->Scan(found.instance.id, 1, Reader::With::kRecord));
  DM_ASSIGN_OR_RETURN(
      const std::string state,
      input->ReadAll("max_state_bytes", bench.reader->info().settings.max_state_bytes.value_or(0)));
  if (state.empty() && !put.allow_empty) {
    return MakeError(Error::kInvalid,
                     input->name() + " is empty; to put an empty state, give --allow-empty");
  }
  DM_RETURN_IF_ERROR(ReplaceState(*bench.store, before.at(0), state));
  DM_RETURN_IF_ERROR(bench.Close());
  if (as_json) return terminal::PrintObject("id", found.instance.id, "bytes", state.size());
  return terminal::PrintLine(absl::StrFormat("Put %s as the state of %s.",
                                             terminal::FormatBytes(state.size()),
                                             found.instance.id.ToString()));
}

void AddStatePut(Commands& commands) {
  Command& put = commands.Add("Commands", "state put", "Replace an instance's state");
  const std::string& store = AddStoreArgument(put);
  auto& options = put.Keep<StatePut>();
  options.name.Declare(put);
  put.Optional("FILE", options.file, "The new state, or else standard input");
  put.Optional("--allow-empty", options.allow_empty, "Accept a state of no bytes");
  const bool& as_json = AddJsonFlag(put);
  put.details =
      "It is a save, so it moves `updated`, and resets the attempts of an idle instance.\n"
      "Timers, keys, messages, a suspension, a pin and the reasons to run all stay.";
  put.examples = {"state put orders.dm order/1042 state.bin"};
  put.run = [&] { return PutState(store, options, as_json); };
}

struct Posting {
  InstanceName name;
  std::optional<std::string> data;
  std::optional<std::string> file;
  std::string message_id;
  std::string ttl = "24h";
};

absl::StatusOr<Bytes> PayloadOf(const Posting& posting, const StoreSettings& settings) {
  if (posting.data) return Bytes(*posting.data);
  DM_ASSIGN_OR_RETURN(const auto input, Input::Open(posting.file));
  DM_ASSIGN_OR_RETURN(const std::string payload,
                      input->ReadAll("max_value_bytes", settings.max_value_bytes.value_or(0)));
  return Bytes(payload);
}

absl::Status Post(const std::string& store, const Posting& posting, bool as_json) {
  if (posting.data && posting.file) return MakeError(Error::kInvalid, "--data excludes --file");
  Outgoing message{.message_id = posting.message_id};
  DM_ASSIGN_OR_RETURN(message.ttl, ParseDuration("--ttl", posting.ttl));
  DM_ASSIGN_OR_RETURN(Workbench bench, Workbench::Open(store));
  const absl::StatusOr<Found> found = Find(*bench.reader, posting.name, Purpose::kChange);
  std::optional<InstanceId> recipient;
  if (found.ok()) {
    recipient = found->instance.id;
    message.key = found->key;
    if (!message.key) message.id = recipient;
  } else if (posting.name.key && ErrorOf(found.status()) == Error::kNotFound) {
    message.key = posting.name.key;
  } else {
    return found.status();
  }
  DM_ASSIGN_OR_RETURN(message.payload, PayloadOf(posting, bench.reader->info().settings));
  DM_ASSIGN_OR_RETURN(const bool duplicate, bench.store->Post(message));
  DM_RETURN_IF_ERROR(bench.Close());
  if (as_json) return terminal::PrintObject("id", recipient, "duplicate", duplicate);
  if (duplicate) return terminal::PrintLine("Not posted: it is a duplicate.");
  const std::string size = terminal::FormatBytes(message.payload.size());
  return terminal::PrintLine(
      recipient ? absl::StrFormat("Posted %s to %s.", size, recipient->ToString())
                : absl::StrFormat("Posted %s. No instance has the key, so it waits for up to %s.",
                                  size, posting.ttl));
}

void AddPost(Commands& commands) {
  Command& post = commands.Add(kChanging, "post", "Send an instance a message");
  const std::string& store = AddStoreArgument(post);
  auto& posting = post.Keep<Posting>();
  posting.name.Declare(post);
  post.Optional("--data TEXT", posting.data, "The payload");
  post.Optional("--file FILE", posting.file, "Read the payload from FILE, or else standard input");
  post.Optional("--message-id ID", posting.message_id,
                "Drop it if the address got this id in the last 24 hours");
  post.Optional("--ttl DURATION", posting.ttl, "How long it may wait for its key");
  const bool& as_json = AddJsonFlag(post);
  post.details =
      "INSTANCE must exist. With --key, the message waits for an instance to add the key.";
  post.examples = {"post orders.dm order/1042 --data paid",
                   "post orders.dm --key order/1043 --ttl 7d --file payment.json"};
  post.run = [&] { return Post(store, posting, as_json); };
}

}  // namespace

void AddPayloadCommands(Commands& commands) {
  commands.Add(kChanging, "state", "Get or put an instance's state").examples = {
      "state get orders.dm order/1042 > state.bin", "state put orders.dm order/1042 state.bin"};
  AddStateGet(commands);
  AddStatePut(commands);
  AddPost(commands);
}

}  // namespace dormouse::cli
