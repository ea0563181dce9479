#include "tests/support/faults/simulated_tree.h"

#include <algorithm>
#include <cerrno>
#include <set>
#include <utility>

#include "absl/strings/str_split.h"
#include "dormouse/status_macros.h"
#include "engine/io/errno_status.h"

namespace dormouse::test {
namespace {

using io::ErrnoStatus;

std::vector<std::string> Components(const std::string& path) {
  std::vector<std::string> names;
  for (const auto name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (name == ".." && !names.empty()) names.pop_back();
    if (name != ".." && name != ".") names.emplace_back(name);
  }
  return names;
}

bool IsWithin(const std::string& path, const std::string& directory) {
  const auto outer = Components(directory);
  const auto inner = Components(path);
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

}  // namespace

absl::StatusOr<SimulatedTree::Entry> SimulatedTree::Locate(const std::string& path) const {
  if (path.empty()) return ErrnoStatus("find", path, ENOENT);
  Entry entry{.directory = kNone, .name = "", .inode = kRoot};
  for (const std::string& name : Components(path)) {
    if (entry.inode == kNone) return ErrnoStatus("find", path, ENOENT);
    const Node& directory = nodes_.at(entry.inode);
    if (!directory.is_directory) return ErrnoStatus("find", path, ENOTDIR);
    const auto found = directory.entries.find(name);
    entry = {entry.inode, name, found == directory.entries.end() ? kNone : found->second};
  }
  return entry;
}

absl::StatusOr<SimulatedTree::Entry> SimulatedTree::LocateExisting(const std::string& path) const {
  DM_ASSIGN_OR_RETURN(Entry entry, Locate(path));
  if (entry.inode == kNone) return ErrnoStatus("find", path, ENOENT);
  return entry;
}

absl::StatusOr<SimulatedTree::Node*> SimulatedTree::Find(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const Entry entry, LocateExisting(path));
  return &nodes_.at(entry.inode);
}

absl::StatusOr<SimulatedTree::Node*> SimulatedTree::FindDirectory(const std::string& path) {
  DM_ASSIGN_OR_RETURN(Node* const node, Find(path));
  if (!node->is_directory) return ErrnoStatus("open", path, ENOTDIR);
  return node;
}

absl::StatusOr<SimulatedTree::Node*> SimulatedTree::FindOrCreate(const std::string& path,
                                                                 bool is_directory) {
  DM_ASSIGN_OR_RETURN(Entry entry, Locate(path));
  if (entry.inode == kNone) {
    entry.inode = ++last_inode_;
    nodes_[entry.inode].is_directory = is_directory;
    Record({entry});
  }
  return &nodes_.at(entry.inode);
}

absl::Status SimulatedTree::Rename(const std::string& from, const std::string& to) {
  DM_ASSIGN_OR_RETURN(Entry source, LocateExisting(from));
  DM_ASSIGN_OR_RETURN(Entry target, Locate(to));
  if (source.inode == target.inode) return absl::OkStatus();
  if (IsWithin(to, from)) return ErrnoStatus("rename to", to, EINVAL);
  if (target.inode != kNone) {
    Node& replaced = nodes_.at(target.inode);
    if (replaced.is_directory != nodes_.at(source.inode).is_directory) {
      return ErrnoStatus("rename to", to, replaced.is_directory ? EISDIR : ENOTDIR);
    }
    if (!replaced.entries.empty()) return ErrnoStatus("rename to", to, ENOTEMPTY);
    replaced.has_name = false;
  }
  target.inode = std::exchange(source.inode, kNone);
  Record({source, target});
  return absl::OkStatus();
}

absl::Status SimulatedTree::Remove(const std::string& path) {
  DM_ASSIGN_OR_RETURN(Entry entry, LocateExisting(path));
  if (entry.inode == kRoot) return ErrnoStatus("remove", path, EBUSY);
  Node& node = nodes_.at(entry.inode);
  if (!node.entries.empty()) return ErrnoStatus("remove", path, ENOTEMPTY);
  node.has_name = false;
  entry.inode = kNone;
  Record({entry});
  return absl::OkStatus();
}

absl::Status SimulatedTree::SyncDirectory(const std::string& path) {
  DM_RETURN_IF_ERROR(FindDirectory(path).status());
  // A rename between two directories takes the earlier changes of both with it.
  std::set<Inode> directories = {Locate(path)->inode};
  std::vector<Change> synced;  // Newest first.
  for (size_t index = unsynced_.size(); index-- > 0;) {
    Change& change = unsynced_[index];
    if (std::ranges::none_of(
            change, [&](const Entry& entry) { return directories.contains(entry.directory); })) {
      continue;
    }
    for (const Entry& entry : change) directories.insert(entry.directory);
    synced.push_back(std::exchange(change, {}));
  }
  std::erase_if(unsynced_, [](const Change& change) { return change.empty(); });
  for (; !synced.empty(); synced.pop_back()) Apply(synced.back(), &Node::durable_entries);
  FreeUnreachable();
  return absl::OkStatus();
}

uint64_t SimulatedTree::used_bytes() const {
  uint64_t total = 0;
  for (const auto& [inode, node] : nodes_) {
    if (node.has_name || node.handles > 0) total += node.file.used_bytes();
  }
  return total;
}

void SimulatedTree::DropHandles() {
  for (auto& [inode, node] : nodes_) {
    node.handles = 0;
    node.locked = false;
  }
}

void SimulatedTree::Suffer(PowerCut& cut) {
  std::set<Inode> stopped;  // Directories that have lost a change, and so lose all later ones.
  for (const Change& change : std::exchange(unsynced_, {})) {
    if (std::ranges::none_of(
            change, [&](const Entry& entry) { return stopped.contains(entry.directory); }) &&
        cut.Keeps()) {
      Apply(change, &Node::durable_entries);
    } else {
      for (const Entry& entry : change) stopped.insert(entry.directory);
    }
  }
  for (auto& [inode, node] : nodes_) {
    node.entries = node.durable_entries;
    node.has_name = true;
    node.file.Suffer(cut);
  }
  FreeUnreachable();
}

void SimulatedTree::Apply(const Change& change, std::map<std::string, Inode> Node::* entries) {
  for (const Entry& entry : change) {
    auto& names = nodes_.at(entry.directory).*entries;
    names.erase(entry.name);
    if (entry.inode != kNone) names.emplace(entry.name, entry.inode);
  }
}

void SimulatedTree::Record(Change change) {
  Apply(change, &Node::entries);
  unsynced_.push_back(std::move(change));
}

void SimulatedTree::FreeUnreachable() {
  std::vector<Inode> to_visit = {kRoot};
  for (const Change& change : unsynced_) {
    for (const Entry& entry : change)
      to_visit.insert(to_visit.end(), {entry.directory, entry.inode});
  }
  // Each visible entry is durable or in an unsynced change, so none is missed.
  std::set<Inode> reached = {kNone};
  while (!to_visit.empty()) {
    const Inode inode = to_visit.back();
    to_visit.pop_back();
    if (!reached.insert(inode).second) continue;
    for (const auto& [name, child] : nodes_.at(inode).durable_entries) to_visit.push_back(child);
  }
  std::erase_if(nodes_, [&](const auto& numbered) {
    return !reached.contains(numbered.first) && numbered.second.handles == 0;
  });
}

}  // namespace dormouse::test
