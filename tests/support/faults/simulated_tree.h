// The names on a SimulatedDisk, whose header states the model. Not thread-safe.

#ifndef DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_TREE_H_
#define DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_TREE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tests/support/faults/simulated_file.h"

namespace dormouse::test {

// Nodes refer to each other by number, so a copy of the tree is a disk of its own.
class SimulatedTree {
 public:
  using Inode = uint64_t;

  struct Node {
    bool is_directory = false;
    bool has_name = true;
    bool locked = false;
    int handles = 0;  // While there are any, the node keeps its address and its space.
    SimulatedFile file;
    std::map<std::string, Inode> entries;
    std::map<std::string, Inode> durable_entries;
  };

  SimulatedTree() { nodes_[kRoot].is_directory = true; }

  absl::StatusOr<Node*> Find(const std::string& path);
  absl::StatusOr<Node*> FindDirectory(const std::string& path);
  // What is at `path` already, of either kind, or else a new node.
  absl::StatusOr<Node*> FindOrCreate(const std::string& path, bool is_directory);
  absl::Status Rename(const std::string& from, const std::string& to);
  absl::Status Remove(const std::string& path);
  absl::Status SyncDirectory(const std::string& path);

  uint64_t used_bytes() const;
  void DropHandles();
  void Suffer(PowerCut& cut);

 private:
  static constexpr Inode kNone = 0;
  static constexpr Inode kRoot = 1;

  struct Entry {
    Inode directory = kNone;  // The root is in none.
    std::string name;
    Inode inode = kNone;
  };
  using Change = std::vector<Entry>;  // New values, which land together or not at all.

  // The entry for `path`, which need not exist if its directory does.
  absl::StatusOr<Entry> Locate(const std::string& path) const;
  absl::StatusOr<Entry> LocateExisting(const std::string& path) const;
  void Apply(const Change& change, std::map<std::string, Inode> Node::* entries);
  void Record(Change change);
  void FreeUnreachable();

  std::map<Inode, Node> nodes_;
  Inode last_inode_ = kRoot;
  std::vector<Change> unsynced_;  // Oldest first.
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_TREE_H_
